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

/* The pin of that mapping's source, with one more holder; or NULL. */
struct h5c_file *held_source_find(struct h5c_file *master, struct mapping_key key);
/* Records a mapping's source and adds a holder to it, unless the mapping has a source already. */
int held_source_add(struct h5c_file *master, struct mapping_key key, struct h5c_file *source,
                    const char *path);
#define ANY_DATASET UINT64_MAX
/* Removes a dataset's oldest source, or gives NULL. The caller frees it, and owns its hold. */
struct held_source *held_source_take(struct h5c_file *master, uint64_t dataset);
