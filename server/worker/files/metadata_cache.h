/* Sizes libhdf5's metadata caches. Every file starts with a tiny cache. The few files that have
 * most recently outgrown theirs are "hot", and get a larger one until other files displace them. */
#pragma once

#include "server/worker/files/hdf5_file.h"

/* Each value divides the job's allowance into a cache size: some entries grow more when parsed. */
enum scan_kind {
    SCAN_OF_LINKS = 4,
    SCAN_OF_HEAPS = 8, /* global heaps, which hold strings and sequences */
    SCAN_OF_OBJECTS = 32,
};

/* A traversal of fewer steps is quick with any cache. */
#define SCAN_MIN_STEPS 64

bool metadata_cache_install(hid_t access);
/* To be called after each use of a file. */
void metadata_cache_adapt(struct hdf5_file *file);
/* Enlarges the cache until the next metadata_cache_adapt, for a traversal that revisits blocks. */
void metadata_cache_widen(struct hdf5_file *file, enum scan_kind kind);
/* Empties the cache of all but the root group's header. */
void metadata_cache_empty(struct hdf5_file *file);
void metadata_cache_forget(const struct hdf5_file *file);
/* Fills in the size, and the hit rate since the last call or resize. */
void metadata_cache_measure(const struct hdf5_file *file, struct metadata_use *use);
