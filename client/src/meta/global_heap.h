/*
 * Fetches objects from a file's global heap. Their collections are cached under the file, in the
 * pool of decoded chunks. A small collection is cached with its bytes, since its other objects are
 * likely to be wanted next. Of a large one, only the objects' offsets are cached.
 */
#pragma once

#include "client/src/base/arena.h"
#include "client/src/file/source.h"
#include "proto/model/stored_form.h"

/* For one thread. Set `source` and `form`. The source needs its descriptor before a fetch. */
struct global_heap {
    struct source *source;
    const struct stored_form *form;
    struct cached_collection *current; /* a reference to the collection used last */
};

/* Copies the object of a heap id into the arena, aligned for any type and with a NUL after it. A
 * null or empty object has no items. STATUS_SERVE if anything is not as libhdf5 writes it. */
int global_heap_fetch(struct global_heap *heap, const char *id, size_t item_size,
                      struct arena *arena, h5c_sequence *object);
void global_heap_deinit(struct global_heap *heap);
