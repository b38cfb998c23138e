/*
 * Open datasets and attributes. The last few datasets stay open, since questions about one tend to
 * come together. Opening a dataset never touches another file, even if its data lies there.
 */
#pragma once

#include <sys/queue.h>

#include "server/worker/files/hdf5_file.h"
#include "server/worker/types/element_type.h"

/* An open dataset, or an attribute, for which `name` and `creation` are not set. */
struct dataset {
    TAILQ_ENTRY(dataset) recency;
    struct hdf5_file *file;
    const char *name;
    hid_t id, creation, type_id, space;
    msgpack_zone *zone;
    const struct element_type *element;
    h5c_storage storage;
    bool is_null, holds_chunk;
    bool is_done; /* its reader has all that it needs, so it is closed at the next chance */
    int rank;
    uint64_t shape[H5C_MAX_RANK], max_shape[H5C_MAX_RANK], chunk_shape[H5C_MAX_RANK];
};

bool datasets_init(hid_t file_access);
/*
 * The dataset lasts until the next call, or until its file closes. It is NULL if libhdf5 can open
 * none by that name; named_object_open then tells why.
 */
int dataset_get(struct hdf5_file *file, const char *name, struct dataset **found);
struct dataset *dataset_if_open(const struct hdf5_file *file, const char *name);
/* Closes those that are done, or that the next dataset_get would close. True if there were any. */
bool datasets_close_spare(void);
/* With `holds_chunk`, the read keeps its last chunk decoded even if it is too large to cache. */
int dataset_begin_read(struct dataset *dataset, bool holds_chunk);
/* Ends a read. This may close the dataset. */
void dataset_end_read(struct dataset *dataset);
void datasets_close_in(const struct hdf5_file *file);

/* The caller frees the attribute, also after a failure. */
int attribute_open(struct hdf5_file *file, hid_t object, const char *name,
                   struct dataset **attribute);
void dataset_free(struct dataset *dataset);

/* Whether the dataset's data is in other files, which only the reader may open. */
static inline bool dataset_is_elsewhere(const struct dataset *dataset)
{
    return dataset->storage == H5C_EXTERNAL || dataset->storage == H5C_VIRTUAL;
}

/* The number of elements, and their size as stored. UINT64_MAX if that is too large to count. */
uint64_t dataset_count(const struct dataset *dataset);
uint64_t dataset_bytes(const struct dataset *dataset);
/* The number of chunks in the dataset's grid, or TOO_MANY_CHUNKS. 0 unless it is chunked. */
uint64_t dataset_count_chunks(const struct dataset *dataset);
