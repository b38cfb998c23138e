/* H5Dread through h5cached. No read is ever served: what is not direct, libhdf5 does here. */
#pragma once

#include "client/vol/answers/dataspaces.h"

/* libhdf5 keeps so much of a contiguous dataset, and reads within it with no system call. */
#define SIEVE_BYTES (64 * KIB)

struct dataset_read {
    hid_t type, memory_space, file_space, transfer;
    void *buffer;
};

struct pinned_dataset {
    h5c_client *client;
    const h5c_file *pin;
    const char *path;
    const struct details *header;
    const struct layout *layout;
};

/* `selection` is as from selection_measure. */
fallback read_pinned(const struct pinned_dataset *dataset, const struct dataset_read *read,
                     struct file_selection *selection);
fallback read_cached(struct cached_object *dataset, const struct dataset_read *read);
