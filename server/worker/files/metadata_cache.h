/*
 * Sizes libhdf5's metadata caches. Every file starts with a tiny one. The few that have most
 * recently outgrown it get a larger one, until others take their place.
 */
#pragma once

#include "server/worker/files/hdf5_file.h"

/* The cache gets the job's allowance divided by this: parsed, some entries grow more. */
enum walk_kind {
    WALK_OF_LINKS = 4,
    WALK_OF_HEAPS = 8, /* which hold strings and sequences */
    WALK_OF_OBJECTS = 32,
};

/* A shorter walk is quick with any cache. */
#define WALK_MIN_STEPS 64

bool metadata_cache_install(hid_t access);
/* To be called after each use of a file. */
void metadata_cache_adapt(struct hdf5_file *file);
/* Until then, makes room for a walk that may return to any block at any time. */
void metadata_cache_widen(struct hdf5_file *file, enum walk_kind kind);
/* Drops all but the root group's header. */
void metadata_cache_empty(struct hdf5_file *file);
void metadata_cache_forget(const struct hdf5_file *file);
/* Fills in the size, and the hit rate since the last call or resize. */
void metadata_cache_measure(const struct hdf5_file *file, struct metadata_use *use);
