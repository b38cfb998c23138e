#include "client/src/meta/chunk_walk.h"

#include <stdlib.h>

static int compare_points(const void *left, const void *right)
{
    const struct placed_point *a = left, *b = right;
    if (a->chunk != b->chunk)
        return a->chunk < b->chunk ? -1 : 1;
    return (a->from > b->from) - (a->from < b->from);
}

static int place_points(struct chunk_walk *walk, const struct selection *selection)
{
    const uint64_t *chunk_shape = walk->layout->chunk_shape, *coordinate = selection->points;
    walk->n_points = selection->n_elements;
    walk->points = reallocarray(NULL, walk->n_points, sizeof *walk->points);
    if (!walk->points)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < walk->n_points; i++) {
        struct placed_point point = {.to = selection_point_to(selection, i), .index = i};
        for (int axis = 0; axis < selection->rank; axis++, coordinate++) {
            point.chunk = point.chunk * walk->grid[axis] + *coordinate / chunk_shape[axis];
            point.from = point.from * chunk_shape[axis] + *coordinate % chunk_shape[axis];
        }
        walk->points[i] = point;
    }
    qsort(walk->points, walk->n_points, sizeof *walk->points, compare_points);
    return H5C_OK;
}

static int find_stacking_axis(const struct chunk_walk *walk)
{
    int axis = walk->layout->rank - 1;
    while (axis > 0 && walk->grid[axis] == 1)
        axis--;
    for (int outer = 0; outer < axis; outer++)
        if (walk->layout->chunk_shape[outer] != 1)
            return -1;
    return axis;
}

int chunk_walk_start(struct chunk_walk *walk, const struct layout *layout,
                     const struct selection *selection)
{
    walk->layout = layout;
    walk->done = false;
    walk->points = NULL;
    walk->n_points = walk->next_point = 0;
    layout_chunk_grid(layout, walk->grid);
    walk->stacking_axis = find_stacking_axis(walk);
    if (selection->points)
        return place_points(walk, selection);
    grid_walk_start(&walk->cells, selection, layout->chunk_shape);
    return H5C_OK;
}

static void take_points(struct chunk_walk *walk, struct chunk *chunk)
{
    chunk->first_point = walk->next_point;
    chunk->number = walk->points[walk->next_point].chunk;
    while (walk->next_point < walk->n_points &&
           walk->points[walk->next_point].chunk == chunk->number)
        walk->next_point++;
    chunk->end_point = walk->next_point;
    walk->done = walk->next_point == walk->n_points;
}

static void take_cell(struct chunk_walk *walk, struct chunk *chunk)
{
    uint64_t number = 0;
    for (int axis = 0; axis < walk->layout->rank; axis++)
        number = number * walk->grid[axis] + walk->cells.cell[axis];
    chunk->number = number;
    walk->done = !grid_walk_next(&walk->cells);
}

size_t chunk_walk_take(struct chunk_walk *walk, struct chunk *chunks, size_t most)
{
    size_t n = 0;
    for (; n < most && !walk->done; n++) {
        if (walk->points)
            take_points(walk, &chunks[n]);
        else
            take_cell(walk, &chunks[n]);
    }
    return n;
}

void chunk_walk_end(struct chunk_walk *walk)
{
    free(walk->points);
}

bool chunk_walk_place(const struct chunk_walk *walk, uint64_t number, struct box *box)
{
    const struct layout *layout = walk->layout;
    bool overhangs = false;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        uint64_t cell = number;
        if (axis > 0) {
            cell = number % walk->grid[axis];
            number /= walk->grid[axis];
        }
        box->low[axis] = cell * layout->chunk_shape[axis];
        box->high[axis] = box->low[axis] + layout->chunk_shape[axis];
        overhangs |= box->high[axis] > layout->shape[axis];
    }
    return overhangs;
}
