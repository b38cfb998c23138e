/* Which elements a read wants, and where each goes. A selection is either a list of points, or the
 * product of one list of runs for each axis. Positions count elements, not bytes. */
#pragma once

#include "h5ctypes.h"
#include "proto/util/vector.h"

/* Evenly spaced indices on one axis. Index start + i * step adds to + i * to_step to an element's
 * position in the result. */
struct run {
    uint64_t start, step, count;
    uint64_t to, to_step;
};

typedef VECTOR(struct run) run_vector;

/* The runs of one axis. None is empty, and none starts before the previous run's last index. */
struct axis {
    const struct run *runs;
    size_t n_runs;
};

struct selection {
    int rank;
    uint64_t n_elements;
    uint64_t first_to;        /* added to the positions that runs give */
    const uint64_t *points;   /* `rank` coordinates for each point; NULL for runs */
    const uint64_t *point_to; /* the points' positions in the result; NULL: in order */
    const struct axis *axes;  /* if there are no points */
};

/* The indices from `low` up to `high` on each axis, stored `strides` apart. */
struct box {
    uint64_t low[H5C_MAX_RANK], high[H5C_MAX_RANK], strides[H5C_MAX_RANK];
};

/* Evenly spaced elements: `from` in a box, `to` in the result. */
struct row {
    uint64_t from, from_step, to, to_step, count;
};

static inline uint64_t run_last(const struct run *run)
{
    return run->start + (run->count - 1) * run->step;
}

static inline uint64_t selection_point_to(const struct selection *selection, size_t point)
{
    return selection->point_to ? selection->point_to[point] : point;
}

/* Cuts a run down to the indices from `low` up to `high`. False if none is left. */
static inline bool run_clip(struct run *run, uint64_t low, uint64_t high)
{
    if (run->start >= high || run_last(run) < low)
        return false;
    if (run->start < low) {
        uint64_t gap = low - run->start, skipped = run->step == 1 ? gap : divide_up(gap, run->step);
        run->start += skipped * run->step;
        run->to += skipped * run->to_step;
        run->count -= skipped;
        if (run->start >= high)
            return false;
    }
    if (run_last(run) >= high)
        run->count = run->step == 1 ? high - run->start : divide_up(high - run->start, run->step);
    return true;
}

/* Appends a run, or lengthens the last one where that has the same effect. */
void runs_append(run_vector *runs, struct run run);

static inline struct axis axis_of_runs(const run_vector *runs)
{
    return (struct axis){runs->items, runs->count};
}

/* The runs that may have indices from `low` up to `high`. */
struct axis axis_slice(struct axis axis, uint64_t low, uint64_t high);
uint64_t axis_count(struct axis axis, uint64_t low, uint64_t high);

/* A box at the origin, stored in row-major order. */
void box_init(struct box *box, int rank, const uint64_t *shape);

/* Visits the selected elements of a box, in the box's storage order. */
typedef int row_visitor(const struct row *row, void *context);
int selection_visit(const struct selection *selection, const struct box *box, row_visitor *visitor,
                    void *context);
/* Visits the points from `first` up to `end`, in a box at the origin. */
int selection_visit_points(const struct selection *selection, const struct box *box, size_t first,
                           size_t end, row_visitor *visitor, void *context);
/* Visits either kind of selection in an array of this shape. */
int selection_visit_all(const struct selection *selection, const uint64_t *shape,
                        row_visitor *visitor, void *context);
/* Whether the selected elements of a box form a single row. If so, sets `row`. */
bool selection_is_one_row(const struct selection *selection, const struct box *box,
                          struct row *row);

/* Steps through the cells of a grid that hold selected elements, in row-major order. */
struct grid_iter {
    const struct selection *selection;
    const uint64_t *cell_shape;
    uint64_t cell[H5C_MAX_RANK], first_cell[H5C_MAX_RANK];
};

/* Moves to the first cell. The selection must not be points, nor empty. */
void grid_iter_start(struct grid_iter *iter, const struct selection *selection,
                     const uint64_t *cell_shape);
bool grid_iter_next(struct grid_iter *iter);
