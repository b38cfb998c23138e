/*
 * A snapshot is what one long walk through a file has found: texts, sorted by a key. The last few
 * are kept until their file closes, so that many questions share one walk.
 */
#ifndef WORKER_SNAPSHOT_H
#define WORKER_SNAPSHOT_H

#include "server/worker/file.h"

/* Equal keys stay in the order of the walk. The other kinds are h5c_orders, and sort them by text.
 */
#define SNAPSHOT_PATHS (-1)

struct snapshot;

typedef int snapshot_walk(struct file *file, hid_t object, int kind, struct snapshot *snapshot);

/* Walks the object at `address`, unless that has been done. The result lasts until the next call.
 */
int snapshot_get(struct file *file, hid_t object, uint64_t address, int kind, snapshot_walk *walk,
                 const struct snapshot **found);
void snapshots_drop_in(const struct file *file);

/* Starts a row. The walk appends a C string to the writer, and then whatever else it likes. */
struct buffer *snapshot_add(struct snapshot *snapshot, uint64_t key);

size_t snapshot_count(const struct snapshot *snapshot);
const char *snapshot_text(const struct snapshot *snapshot, size_t index);
/* The first text with this key, or NULL. */
const char *snapshot_find(const struct snapshot *snapshot, uint64_t key);

#endif
