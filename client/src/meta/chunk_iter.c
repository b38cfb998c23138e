#include "client/src/meta/chunk_iter.h"

#include <stdlib.h>

static int compare_points(const void *left, const void *right)
{
    const struct placed_point *a = left, *b = right;
    if (a->chunk != b->chunk)
        return a->chunk < b->chunk ? -1 : 1;
    return (a->from > b->from) - (a->from < b->from);
}

static int place_points(struct chunk_iter *iter, const struct selection *selection)
{
    const uint64_t *chunk_shape = iter->layout->chunk_shape, *coordinate = selection->points;
    iter->n_points = selection->n_elements;
    iter->points = reallocarray(NULL, iter->n_points, sizeof *iter->points);
    if (!iter->points)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < iter->n_points; i++) {
        struct placed_point point = {.to = selection_point_to(selection, i), .index = i};
        for (int axis = 0; axis < selection->rank; axis++, coordinate++) {
            point.chunk = point.chunk * iter->grid[axis] + *coordinate / chunk_shape[axis];
            point.from = point.from * chunk_shape[axis] + *coordinate % chunk_shape[axis];
        }
        iter->points[i] = point;
    }
    qsort(iter->points, iter->n_points, sizeof *iter->points, compare_points);
    return H5C_OK;
}

static int find_stacking_axis(const struct chunk_iter *iter)
{
    int axis = iter->layout->rank - 1;
    while (axis > 0 && iter->grid[axis] == 1)
        axis--;
    for (int outer = 0; outer < axis; outer++)
        if (iter->layout->chunk_shape[outer] != 1)
            return -1;
    return axis;
}

int chunk_iter_start(struct chunk_iter *iter, const struct layout *layout,
                     const struct selection *selection)
{
    iter->layout = layout;
    iter->done = false;
    iter->points = NULL;
    iter->n_points = iter->next_point = 0;
    layout_chunk_grid(layout, iter->grid);
    iter->stacking_axis = find_stacking_axis(iter);
    if (selection->points)
        return place_points(iter, selection);
    grid_iter_start(&iter->cells, selection, layout->chunk_shape);
    return H5C_OK;
}

static void take_points(struct chunk_iter *iter, struct chunk *chunk)
{
    chunk->first_point = iter->next_point;
    chunk->number = iter->points[iter->next_point].chunk;
    while (iter->next_point < iter->n_points &&
           iter->points[iter->next_point].chunk == chunk->number)
        iter->next_point++;
    chunk->end_point = iter->next_point;
    iter->done = iter->next_point == iter->n_points;
}

static void take_cell(struct chunk_iter *iter, struct chunk *chunk)
{
    uint64_t number = 0;
    for (int axis = 0; axis < iter->layout->rank; axis++)
        number = number * iter->grid[axis] + iter->cells.cell[axis];
    chunk->number = number;
    iter->done = !grid_iter_next(&iter->cells);
}

size_t chunk_iter_take(struct chunk_iter *iter, struct chunk *chunks, size_t most)
{
    size_t n = 0;
    for (; n < most && !iter->done; n++) {
        if (iter->points)
            take_points(iter, &chunks[n]);
        else
            take_cell(iter, &chunks[n]);
    }
    return n;
}

void chunk_iter_end(struct chunk_iter *iter)
{
    free(iter->points);
}

bool chunk_iter_place(const struct chunk_iter *iter, uint64_t number, struct box *box)
{
    const struct layout *layout = iter->layout;
    bool overhangs = false;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        uint64_t cell = number;
        if (axis > 0) {
            cell = number % iter->grid[axis];
            number /= iter->grid[axis];
        }
        box->low[axis] = cell * layout->chunk_shape[axis];
        box->high[axis] = box->low[axis] + layout->chunk_shape[axis];
        overhangs |= box->high[axis] > layout->shape[axis];
    }
    return overhangs;
}
