/* Small random selections, and the plain way to tell where each of their elements goes. */
#pragma once

#include "client/src/select/selection.h"
#include "tests/unit/unit.h"

#define MOST_RANK 3
#define SIDE 8
#define MOST_CELLS (SIDE * SIDE * SIDE)
#define NOWHERE UINT64_MAX

static const uint64_t cube[MOST_RANK] = {SIDE, SIDE, SIDE};

struct sample {
    struct selection selection;
    struct axis axes[MOST_RANK];
    struct run runs[MOST_RANK][SIDE];
    uint64_t to[MOST_CELLS]; /* for each cell of the cube, its place in the result or NOWHERE */
};

static inline uint64_t count_cells(int rank)
{
    return rank > 0 ? SIDE * count_cells(rank - 1) : 1;
}

static inline uint64_t coordinate_of(uint64_t cell, int rank, int axis)
{
    return cell / count_cells(rank - 1 - axis) % SIDE;
}

static inline void sample_init(struct sample *sample, int rank)
{
    struct selection *selection = &sample->selection;
    *selection = (struct selection){.rank = rank, .n_elements = 1, .axes = sample->axes};
    uint64_t along[MOST_RANK][SIDE];
    memset(along, 0xff, sizeof along);
    for (int axis = rank - 1; axis >= 0; axis--) {
        uint64_t n = 0, unit = selection->n_elements;
        size_t n_runs = 0;
        for (uint64_t start = random_below(3); start < SIDE; start += random_below(SIDE)) {
            uint64_t step = 1 + random_below(2), most = divide_up(SIDE - start, step);
            uint64_t count = random_below(2) ? most : 1 + random_below(most);
            sample->runs[axis][n_runs++] = (struct run){start, step, count, n * unit, unit};
            for (; count > 0; count--, start += step)
                along[axis][start] = n++ * unit;
        }
        sample->axes[axis] = (struct axis){sample->runs[axis], n_runs};
        selection->n_elements *= n;
    }
    for (uint64_t cell = 0; cell < count_cells(rank); cell++) {
        sample->to[cell] = 0;
        for (int axis = 0; axis < rank && sample->to[cell] != NOWHERE; axis++) {
            uint64_t part = along[axis][coordinate_of(cell, rank, axis)];
            sample->to[cell] = part == NOWHERE ? NOWHERE : sample->to[cell] + part;
        }
    }
}

/* A row_visitor. `result` starts as all NOWHERE, and gets the cell that each element came from. */
static inline int note_row(const struct row *row, void *result)
{
    for (uint64_t i = 0; i < row->count; i++) {
        assert_true(row->to + i * row->to_step < MOST_CELLS);
        uint64_t *place = (uint64_t *)result + row->to + i * row->to_step;
        assert_int_equal(*place, NOWHERE);
        *place = row->from + i * row->from_step;
    }
    return H5C_OK;
}
