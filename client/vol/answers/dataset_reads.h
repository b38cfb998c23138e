/* H5Dread through h5cached. Any read that cannot be direct goes to the program's own libhdf5. */
#pragma once

#include "client/vol/answers/dataspaces.h"

/* The size of libhdf5's sieve buffer, which spares small contiguous reads a system call. */
#define SIEVE_BYTES (64 * KIB)

struct dataset_read {
    hid_t type, memory_space, file_space, transfer;
    void *buffer;
    bool follows_native_open; /* it is the first of ours since libhdf5 opened the file */
};

struct pinned_dataset {
    h5c_client *client;
    h5c_file *pin;
    const char *path;
    const struct details *header;
    const struct layout *layout;
};

/* `selection` is as from selection_measure. */
fallback read_pinned(const struct pinned_dataset *dataset, const struct dataset_read *read,
                     struct file_selection *selection);
fallback read_cached(struct cached_object *dataset, const struct dataset_read *read);
