/* Lists the chunks that a selection touches, in the order of their numbers. */
#pragma once

#include "client/src/meta/chunk_index.h"
#include "client/src/select/selection.h"

struct placed_point {
    uint64_t chunk, from, to;
    size_t index; /* in the selection */
};

struct chunk_iter {
    const struct layout *layout;
    uint64_t grid[H5C_MAX_RANK];
    int stacking_axis; /* the axis along which consecutive chunks form one longer chunk, or -1 */
    bool done;
    struct grid_iter cells;
    struct placed_point *points; /* sorted by chunk; NULL unless the selection is points */
    size_t n_points, next_point;
};

int chunk_iter_start(struct chunk_iter *iter, const struct layout *layout,
                     const struct selection *selection);
/* Returns how many chunks were listed: fewer than `most` only at the end. */
size_t chunk_iter_take(struct chunk_iter *iter, struct chunk *chunks, size_t most);
void chunk_iter_end(struct chunk_iter *iter);

/* Moves a box of the chunk's shape onto this chunk. True if the chunk overhangs the dataset. */
bool chunk_iter_place(const struct chunk_iter *iter, uint64_t number, struct box *box);
