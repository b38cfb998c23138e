/*
 * Sizes libhdf5's metadata caches. Every file starts with a tiny one. The few that have most
 * recently outgrown it get a larger one, until others take their place.
 */
#ifndef WORKER_METADATA_CACHE_H
#define WORKER_METADATA_CACHE_H

#include "server/worker/file.h"

bool metadata_cache_install(hid_t access);
/* To be called after each use of a file. */
void metadata_cache_adapt(struct file *file);
void metadata_cache_forget(const struct file *file);

#endif
