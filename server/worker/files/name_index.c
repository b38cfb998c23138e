#include "server/worker/files/name_index.h"

#include "proto/model/entry.h"
#include "server/worker/hdf5/failure.h"

#define KEPT_INDEXES 4

static struct name_index kept[KEPT_INDEXES];
static uint64_t n_uses;

static void drop(struct name_index *names)
{
    vector_deinit(&names->rows);
    buffer_deinit(&names->text);
    *names = (struct name_index){0};
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct name_index *names = context;
    const struct name_row *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (names->kind == NAME_INDEX_PATHS)
        return (a->text_at > b->text_at) - (a->text_at < b->text_at);
    return strcmp(names->text.data + a->text_at, names->text.data + b->text_at);
}

int name_index_get(struct hdf5_file *file, hid_t object, uint64_t address, int kind,
                   name_collector *collect, const struct name_index **found)
{
    static struct name_index latest;
    struct name_index *oldest = kept;
    for (struct name_index *names = kept; names < kept + KEPT_INDEXES; names++) {
        if (names->file == file && names->address == address && names->kind == kind) {
            names->used_at = ++n_uses;
            *found = names;
            return H5C_OK;
        }
        oldest = names->used_at < oldest->used_at ? names : oldest;
    }
    drop(&latest);
    latest =
        (struct name_index){.file = file, .address = address, .used_at = ++n_uses, .kind = kind};
    *found = &latest;
    int rc = collect(file, object, &latest);
    if (rc || latest.text.failed) {
        rc = latest.text.failed ? failure_for_memory() : rc;
        drop(&latest);
        return rc;
    }
    if (latest.rows.count > 1)
        qsort_r(latest.rows.items, latest.rows.count, sizeof(struct name_row), compare_rows,
                &latest);
    /* A one-page listing is asked for only once, so it is not kept and cannot evict a long one. */
    if (kind == NAME_INDEX_PATHS || latest.rows.count > ENTRIES_PER_PAGE) {
        drop(oldest);
        *oldest = latest;
        *found = oldest;
        latest = (struct name_index){0};
    }
    return H5C_OK;
}

bool name_index_exists_in(const struct hdf5_file *file)
{
    for (size_t i = 0; i < KEPT_INDEXES; i++)
        if (kept[i].file == file)
            return true;
    return false;
}

void name_indexes_drop_in(const struct hdf5_file *file)
{
    for (size_t i = 0; i < KEPT_INDEXES; i++)
        if (kept[i].file == file)
            drop(&kept[i]);
}

struct buffer *name_index_add(struct name_index *names, uint64_t key)
{
    vector_push(&names->rows, (struct name_row){key, names->text.size});
    names->text.failed |= names->rows.failed;
    return &names->text;
}

const char *name_index_find(const struct name_index *names, uint64_t key)
{
    const struct name_row *rows = names->rows.items;
    size_t n = names->rows.count, low = 0;
    for (size_t high = n; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (rows[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low < n && rows[low].key == key ? names->text.data + rows[low].text_at : "";
}
