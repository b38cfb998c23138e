/*
 * A name index holds the names that one long pass over a file has found, sorted by a key. The last
 * few are kept until their file closes, so that many questions share one pass.
 */
#pragma once

#include "server/worker/files/hdf5_file.h"

/* This kind keeps equal keys in order. The other kinds are h5c_orders, and sort ties by name. */
#define NAME_INDEX_PATHS (-1)

struct name_row {
    uint64_t key;
    size_t text_at;
};

struct name_index {
    const struct hdf5_file *file; /* NULL if this index is unused */
    uint64_t address, used_at;
    int kind;
    VECTOR(struct name_row) rows;
    struct buffer text;
};

typedef int name_collector(struct hdf5_file *file, hid_t object, struct name_index *names);

/* Finds the object's index, or has `collect` make it. The index lasts until the next call. */
int name_index_get(struct hdf5_file *file, hid_t object, uint64_t address, int kind,
                   name_collector *collect, const struct name_index **found);
bool name_index_exists_in(const struct hdf5_file *file);
void name_indexes_drop_in(const struct hdf5_file *file);

/* Starts a row. The collector appends a C string to the returned buffer, then any other data. */
struct buffer *name_index_add(struct name_index *names, uint64_t key);
/* The first name with this key, or "". */
const char *name_index_find(const struct name_index *names, uint64_t key);
