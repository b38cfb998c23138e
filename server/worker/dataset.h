/* Open datasets. The last few stay open, since questions about one tend to come in runs. */
#ifndef WORKER_DATASET_H
#define WORKER_DATASET_H

#include "proto/datatype.h"
#include "server/worker/file.h"

struct dataset {
    struct file *file;
    char *name;
    hid_t id, creation, stored_type, space;
    const h5c_datatype *type; /* the standard type nearest to the stored one */
    h5c_storage storage;
    bool is_null;
    int rank;
    uint64_t shape[H5C_MAX_RANK], max_shape[H5C_MAX_RANK], chunk_shape[H5C_MAX_RANK];
};

bool datasets_init(hid_t file_access);
/* The dataset lasts until the next call, or until its file closes. */
int dataset_get(struct file *file, const char *name, const struct dataset **found);
void datasets_close_in(const struct file *file);

/* The size of all its elements as stored, or UINT64_MAX if that is too large to count. */
uint64_t dataset_bytes(const struct dataset *dataset);

#endif
