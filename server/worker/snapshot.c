#include "server/worker/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "server/worker/failure.h"

#define KEPT_SNAPSHOTS 4

struct row {
    uint64_t key;
    size_t text_at;
};

struct snapshot {
    const struct file *file; /* NULL if the place is free */
    uint64_t address, used_at;
    int kind;
    struct buffer rows, text;
};

static struct snapshot kept[KEPT_SNAPSHOTS];
static uint64_t n_uses;

static struct row *rows_of(const struct snapshot *snapshot)
{
    return (struct row *)snapshot->rows.data;
}

static void drop(struct snapshot *snapshot)
{
    buffer_deinit(&snapshot->rows);
    buffer_deinit(&snapshot->text);
    *snapshot = (struct snapshot){0};
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct snapshot *snapshot = context;
    const struct row *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (snapshot->kind == SNAPSHOT_PATHS)
        return (a->text_at > b->text_at) - (a->text_at < b->text_at);
    return strcmp(snapshot->text.data + a->text_at, snapshot->text.data + b->text_at);
}

static int take(struct snapshot *snapshot, struct file *file, hid_t object, snapshot_walk *walk)
{
    int rc = walk(file, object, snapshot->kind, snapshot);
    if (snapshot->rows.failed || snapshot->text.failed)
        rc = fail_for_memory();
    if (rc)
        drop(snapshot);
    else if (snapshot_count(snapshot) > 1)
        qsort_r(rows_of(snapshot), snapshot_count(snapshot), sizeof(struct row), compare_rows,
                snapshot);
    return rc;
}

int snapshot_get(struct file *file, hid_t object, uint64_t address, int kind, snapshot_walk *walk,
                 const struct snapshot **found)
{
    struct snapshot *oldest = kept;
    for (struct snapshot *snapshot = kept; snapshot < kept + KEPT_SNAPSHOTS; snapshot++) {
        if (snapshot->file == file && snapshot->address == address && snapshot->kind == kind) {
            snapshot->used_at = ++n_uses;
            *found = snapshot;
            return H5C_OK;
        }
        oldest = snapshot->used_at < oldest->used_at ? snapshot : oldest;
    }
    drop(oldest);
    *oldest =
        (struct snapshot){.file = file, .address = address, .used_at = ++n_uses, .kind = kind};
    *found = oldest;
    return take(oldest, file, object, walk);
}

void snapshots_drop_in(const struct file *file)
{
    for (size_t i = 0; i < KEPT_SNAPSHOTS; i++)
        if (kept[i].file == file)
            drop(&kept[i]);
}

struct buffer *snapshot_add(struct snapshot *snapshot, uint64_t key)
{
    buffer_append(&snapshot->rows, &(struct row){key, snapshot->text.size}, sizeof(struct row));
    snapshot->text.failed |= snapshot->rows.failed;
    return &snapshot->text;
}

size_t snapshot_count(const struct snapshot *snapshot)
{
    return snapshot->rows.size / sizeof(struct row);
}

const char *snapshot_text(const struct snapshot *snapshot, size_t index)
{
    return snapshot->text.data + rows_of(snapshot)[index].text_at;
}

const char *snapshot_find(const struct snapshot *snapshot, uint64_t key)
{
    const struct row *rows = rows_of(snapshot);
    size_t n = snapshot_count(snapshot), low = 0;
    for (size_t high = n; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (rows[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low < n && rows[low].key == key ? snapshot_text(snapshot, low) : NULL;
}
