/*
 * libhdf5 opens the source of a mapping when a read first needs it, and keeps it until the virtual
 * dataset is closed, whatever becomes of its name. A held file's virtual datasets do the same.
 */
#pragma once

#include "client/src/file/pin.h"

struct mapping_key {
    uint64_t dataset, index; /* an address, and a mapping's place in that dataset */
};

/* A dataset's sources form a ring, of which only the last is in the pin's table of datasets. */
struct held_source {
    struct table_entry entry, dataset_entry;
    struct held_source *next;
    struct mapping_key key;
    struct h5c_file *pin;
    char path[]; /* under which the source was found */
};

/* NULL, or a pin that has one more holder. */
struct h5c_file *held_source_find(struct h5c_file *master, struct mapping_key key);
/* Adds a holder to the source, unless the mapping has one already. */
int held_source_add(struct h5c_file *master, struct mapping_key key, struct h5c_file *source,
                    const char *path);
#define ANY_DATASET UINT64_MAX
/* Takes one of a dataset's sources out, with its hold, to be freed. NULL if there is no more. */
struct held_source *held_source_take(struct h5c_file *master, uint64_t dataset);
