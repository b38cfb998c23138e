/* Open datasets. The last few stay open, since questions about one tend to come in runs. */
#ifndef WORKER_DATASET_H
#define WORKER_DATASET_H

#include "server/worker/file.h"
#include "server/worker/form.h"

/* Or an attribute, which has no name and no creation properties here. */
struct dataset {
    struct file *file;
    const char *name;
    hid_t id, creation, stored_type, space;
    msgpack_zone *zone;
    const struct form *form;
    h5c_storage storage;
    bool is_null, holds_chunk;
    int rank;
    uint64_t shape[H5C_MAX_RANK], max_shape[H5C_MAX_RANK], chunk_shape[H5C_MAX_RANK];
};

bool datasets_init(hid_t file_access);
/*
 * The dataset lasts until the next call, or until its file closes. It is NULL if libhdf5 can open
 * none by that name; object_open then tells why.
 */
int dataset_get(struct file *file, const char *name, const struct dataset **found);
/*
 * Until dataset_release_chunk, keeps the last chunk decoded even if it is too large for the cache.
 * Both act on the dataset that dataset_get gave last, and the second may close it.
 */
int dataset_hold_chunk(void);
void dataset_release_chunk(void);
void datasets_close_in(const struct file *file);

/* The caller frees the attribute, also after a failure. */
int attribute_open(struct file *file, hid_t object, const char *name, struct dataset **attribute);
void dataset_free(struct dataset *dataset);

/* Whether its data is in other files, which only the reader may open. */
static inline bool dataset_is_elsewhere(const struct dataset *dataset)
{
    return dataset->storage == H5C_EXTERNAL || dataset->storage == H5C_VIRTUAL;
}

/* Whether it has neither stored elements nor a fill value. libhdf5 may then refuse to read it. */
bool dataset_is_undefined(const struct dataset *dataset);

/* How many elements it has, and their size as stored. UINT64_MAX if that is too large to count. */
uint64_t dataset_count(const struct dataset *dataset);
uint64_t dataset_bytes(const struct dataset *dataset);

#endif
