#include "client/src/select/selection.h"

void runs_append(run_vector *runs, struct run run)
{
    if (runs->count == 0 || run.count != 1) {
        vector_push(runs, run);
        return;
    }
    struct run *last = &runs->items[runs->count - 1];
    if (last->count == 1 && run.start > last->start && run.to > last->to) {
        last->step = run.start - last->start;
        last->to_step = run.to - last->to;
    }
    if (run.start == last->start + last->count * last->step &&
        run.to == last->to + last->count * last->to_step)
        last->count++;
    else
        vector_push(runs, run);
}

/* The first run that reaches `index`, or the end. */
static size_t first_reaching(struct axis axis, uint64_t index)
{
    size_t low = 0, high = axis.n_runs;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run_last(&axis.runs[middle]) < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct axis axis_slice(struct axis axis, uint64_t low, uint64_t high)
{
    if (axis.n_runs <= 1)
        return axis;
    size_t first = first_reaching(axis, low), end = first_reaching(axis, high);
    end += end < axis.n_runs && axis.runs[end].start < high;
    return (struct axis){axis.runs + first, end - first};
}

uint64_t axis_count(struct axis axis, uint64_t low, uint64_t high)
{
    axis = axis_slice(axis, low, high);
    uint64_t count = 0;
    for (size_t i = 0; i < axis.n_runs; i++) {
        struct run run = axis.runs[i];
        count += run_clip(&run, low, high) ? run.count : 0;
    }
    return count;
}

void box_init(struct box *box, int rank, const uint64_t *shape)
{
    uint64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; stride *= shape[axis--]) {
        box->low[axis] = 0;
        box->high[axis] = shape[axis];
        box->strides[axis] = stride;
    }
}

static inline bool row_of_run(struct run run, const struct box *box, int axis, struct row *row)
{
    if (!run_clip(&run, box->low[axis], box->high[axis]))
        return false;
    uint64_t stride = box->strides[axis];
    *row = (struct row){(run.start - box->low[axis]) * stride, run.step * stride, run.to,
                        run.to_step, run.count};
    return true;
}

/* Extends `inner` by repeating it along `outer`. False if the result would not be evenly spaced. */
static inline bool fold(struct row *inner, const struct row *outer)
{
    if (inner->count == 1 && outer->count > 1) {
        inner->from_step = outer->from_step;
        inner->to_step = outer->to_step;
    } else if (outer->count > 1 && (outer->from_step != inner->count * inner->from_step ||
                                    outer->to_step != inner->count * inner->to_step)) {
        return false;
    }
    inner->from += outer->from;
    inner->to += outer->to;
    inner->count *= outer->count;
    return true;
}

/* Folds the last axes into one row. Returns how many are left, or -1 if nothing is selected. */
static inline int fold_last_axes(const struct selection *selection, const struct box *box,
                                 struct row *row)
{
    *row = (struct row){.from_step = 1, .to = selection->first_to, .to_step = 1, .count = 1};
    int n_left = selection->rank;
    for (; n_left > 0 && selection->axes[n_left - 1].n_runs == 1; n_left--) {
        struct row outer;
        if (!row_of_run(selection->axes[n_left - 1].runs[0], box, n_left - 1, &outer))
            return -1;
        if (!fold(row, &outer))
            break;
    }
    return n_left;
}

struct box_visit {
    const struct box *box;
    struct axis axes[H5C_MAX_RANK];
    int last_axis;
    row_visitor *visitor;
    void *context;
};

static int visit_axis(const struct box_visit *visit, int axis, struct row inner)
{
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < visit->axes[axis].n_runs; i++) {
        struct row outer, row = inner;
        if (!row_of_run(visit->axes[axis].runs[i], visit->box, axis, &outer))
            continue;
        if (axis == visit->last_axis && fold(&row, &outer)) {
            rc = visit->visitor(&row, visit->context);
            continue;
        }
        row.from += outer.from;
        row.to += outer.to;
        for (uint64_t n = 0; rc == H5C_OK && n < outer.count; n++) {
            rc = axis == visit->last_axis ? visit->visitor(&row, visit->context)
                                          : visit_axis(visit, axis + 1, row);
            row.from += outer.from_step;
            row.to += outer.to_step;
        }
    }
    return rc;
}

int selection_visit(const struct selection *selection, const struct box *box, row_visitor *visitor,
                    void *context)
{
    struct row row;
    int n_left = fold_last_axes(selection, box, &row);
    if (n_left <= 0)
        return n_left < 0 ? H5C_OK : visitor(&row, context);
    struct box_visit visit;
    visit.box = box;
    visit.last_axis = n_left - 1;
    visit.visitor = visitor;
    visit.context = context;
    for (int axis = 0; axis < n_left; axis++)
        /* NOLINTNEXTLINE(*.CallAndMessage): n_left is at most the rank, which the box has too */
        visit.axes[axis] = axis_slice(selection->axes[axis], box->low[axis], box->high[axis]);
    return visit_axis(&visit, 0, row);
}

int selection_visit_points(const struct selection *selection, const struct box *box, size_t first,
                           size_t end, row_visitor *visitor, void *context)
{
    const uint64_t *coordinate = selection->points + first * (size_t)selection->rank;
    int rc = H5C_OK;
    for (size_t i = first; rc == H5C_OK && i < end; i++) {
        struct row row = {0, 1, selection_point_to(selection, i), 1, 1};
        for (int axis = 0; axis < selection->rank; axis++)
            row.from += *coordinate++ * box->strides[axis];
        rc = visitor(&row, context);
    }
    return rc;
}

int selection_visit_all(const struct selection *selection, const uint64_t *shape,
                        row_visitor *visitor, void *context)
{
    struct box box;
    box_init(&box, selection->rank, shape);
    if (selection->points)
        return selection_visit_points(selection, &box, 0, selection->n_elements, visitor, context);
    return selection_visit(selection, &box, visitor, context);
}

bool selection_is_one_row(const struct selection *selection, const struct box *box, struct row *row)
{
    return !selection->points && fold_last_axes(selection, box, row) == 0;
}

void grid_iter_start(struct grid_iter *iter, const struct selection *selection,
                     const uint64_t *cell_shape)
{
    iter->selection = selection;
    iter->cell_shape = cell_shape;
    for (int axis = 0; axis < selection->rank; axis++)
        iter->cell[axis] = iter->first_cell[axis] =
            selection->axes[axis].runs[0].start / cell_shape[axis];
}

static bool advance(struct axis axis, uint64_t cell_length, uint64_t *cell)
{
    uint64_t low;
    if (__builtin_mul_overflow(*cell + 1, cell_length, &low))
        return false;
    size_t next = axis.n_runs == 1 ? 0 : first_reaching(axis, low);
    if (next == axis.n_runs)
        return false;
    struct run run = axis.runs[next];
    if (!run_clip(&run, low, UINT64_MAX))
        return false;
    *cell = run.start - low < cell_length ? *cell + 1 : run.start / cell_length;
    return true;
}

bool grid_iter_next(struct grid_iter *iter)
{
    for (int axis = iter->selection->rank - 1; axis >= 0; axis--) {
        if (advance(iter->selection->axes[axis], iter->cell_shape[axis], &iter->cell[axis]))
            return true;
        iter->cell[axis] = iter->first_cell[axis];
    }
    return false;
}
