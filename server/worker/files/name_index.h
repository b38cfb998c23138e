/*
 * A name index is what one long walk through a file has found: names, sorted by a key. The last few
 * are kept until their file closes, so that many questions share one walk.
 */
#pragma once

#include "server/worker/files/hdf5_file.h"

/* Equal keys stay in the order of the walk. The other kinds are h5c_orders, and sort by name. */
#define NAME_INDEX_PATHS (-1)

struct name_row {
    uint64_t key;
    size_t text_at;
};

struct name_index {
    const struct hdf5_file *file; /* NULL if the place is free */
    uint64_t address, used_at;
    int kind;
    VECTOR(struct name_row) rows;
    struct buffer text;
};

typedef int name_index_walk(struct hdf5_file *file, hid_t object, struct name_index *names);

/* Walks the object at `address`, unless that was done. The result lasts until the next call. */
int name_index_get(struct hdf5_file *file, hid_t object, uint64_t address, int kind,
                   name_index_walk *walk, const struct name_index **found);
bool name_index_exists_in(const struct hdf5_file *file);
void name_indexes_drop_in(const struct hdf5_file *file);

/* Starts a row. The walk appends a C string to the buffer, and then whatever else it likes. */
struct buffer *name_index_add(struct name_index *names, uint64_t key);
/* The first name with this key, or "". */
const char *name_index_find(const struct name_index *names, uint64_t key);
