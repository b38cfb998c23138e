/*
 * What the ids of a cached file stand for. Any other id has the native connector's own object, so
 * ours are told apart by a bit in the pointer that libhdf5 holds.
 *
 * A file is cached or native as a whole. Once it has been handed over, each of its objects has a
 * native object, to which all calls go, and later opens give native ids. Only an object that was
 * changed in place while the program had it open gets no native object.
 */
#pragma once

#include <sys/queue.h>

#include "client/vol/hdf5/internals.h"
#include "client/vol/state/service.h"
#include "proto/util/table.h"

typedef char object_path[DETAILS_NAME_BYTES]; /* from the root, with no leading slash */

struct cached_object {
    H5I_type_t type;
    struct cached_file *file;
    void *native_object;
    bool is_outgrown; /* the native dataset is longer, which shows only after H5Drefresh */
    LIST_ENTRY(cached_object) in_file;

    const struct details *header; /* NULL for a file or an attribute */
    const struct layout *layout;
    hid_t access; /* a dataset's list, unless that is the usual one */
    /* How the reads of a dataset would have fared with libhdf5's buffers. */
    uint64_t last_place, buffer_bytes;
    unsigned n_buffered_reads;

    struct type_placeholder named_type;

    const struct listing *attributes; /* an attribute's, among which it is `attribute` */
    const struct listed_entry *attribute;
    const struct attribute_values *values;

    char *owner;

    char path[]; /* an attribute has that of the object through which it was opened */
};

struct cached_file {
    struct table_entry entry;
    uint64_t identity[2];
    h5c_client *client;
    h5c_file *pin; /* NULL once it has been handed over */
    unsigned long number;
    struct file_settings settings;
    struct cached_object *root; /* for the file's own id, which it outlasts if objects stay open */
    bool has_id;
    LIST_HEAD(, cached_object) objects;
    struct address_book *addresses; /* one allocation, or NULL until a token is followed */
    char name[];
};

static inline void *object_handle(struct cached_object *object)
{
    return (char *)object + 1;
}

/* NULL for a native object. */
static inline struct cached_object *object_from_handle(const void *handle)
{
    return (uintptr_t)handle & 1 ? (struct cached_object *)((char *)handle - 1) : NULL;
}

/* Whether the cache still answers calls on the object. Takes NULL. */
static inline bool object_is_cached(const struct cached_object *object)
{
    return object && object->file->pin;
}

static inline hid_t dataset_access_of(const struct cached_object *dataset)
{
    return dataset->access ? dataset->access : *hdf5.usual_dataset_access;
}

/* The new file takes over the pin, unless memory runs out. */
struct cached_file *cached_file_new(h5c_client *client, const char *name, h5c_file *pin);
/* Finds a file that has not been handed over. */
struct cached_file *cached_file_find(const uint64_t identity[2]);
/* Releases the file's pin, and with it the lock, unless libhdf5 has borrowed the descriptor. */
void cached_file_unpin(struct cached_file *file);

struct cached_object *cached_object_new(struct cached_file *file, H5I_type_t type,
                                        const char *path);
/* Frees an object whose id has been closed, and its file after the file's last id. */
void cached_object_close(struct cached_object *object);

/* What get_object shows libhdf5 for an object: its native object, or else a placeholder. */
void *cached_object_show(struct cached_object *object);
/* Returns and forgets the last object that was shown, or NULL if that was native. */
struct cached_object *cached_object_take_shown(void);
/* As object_from_handle, but also maps the placeholder that was shown last to its object. */
struct cached_object *cached_object_recognize(const void *handle);
