/*
 * The program's libhdf5 has parsed a native dataset already. For one of a few compressed chunks, it
 * tells the layout in a fraction of the time that a worker would need to open the file.
 */
#pragma once

#include "client/vol/answers/dataset_reads.h"

#define MOST_OWN_FILTERS 4
#define MOST_OWN_PARAMETERS 8

struct own_layout {
    struct layout layout;  /* it has no fill value, so it serves only reads of written chunks */
    struct details header; /* what read_pinned needs */
    bool is_taught;
    h5c_filter filters[MOST_OWN_FILTERS];
    unsigned parameters[MOST_OWN_FILTERS][MOST_OWN_PARAMETERS];
    char encoded_type[64];
};

/* For free; or NULL unless the chunked dataset is of that kind. The shapes must outlast it. */
struct own_layout *own_layout_new(hid_t type, hid_t creation, int rank, const uint64_t *shape,
                                  const uint64_t *chunk_shape);
/* Gives the library the layout and the chunks' places, under `name`. False on failure. */
bool own_layout_teach(struct own_layout *own, void *dataset, h5c_client *client, h5c_file *pin,
                      const char *name);
