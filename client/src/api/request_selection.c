/* Fits a request's selection to a dataset's shape. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/src/api/request.h"

static int fit_points(struct plan *plan, const struct layout *layout)
{
    h5c_request *request = plan->request;
    const uint64_t *coordinate = request->points;
    for (size_t i = 0; i < request->n_points; i++)
        for (int axis = 0; axis < layout->rank; axis++, coordinate++)
            if (*coordinate >= layout->shape[axis])
                return FAIL(H5C_ERR_RANGE,
                            "point %zu is out of range: axis %d has length %" PRIu64
                            " and no index %" PRIu64,
                            i, axis, layout->shape[axis], *coordinate);
    if (layout->rank == 0)
        return FAIL(H5C_ERR_RANGE, "points are out of range: the dataset has no axes");
    plan->selection.points = request->points;
    request->result_rank = 1;
    request->result_shape[0] = request->n_points;
    return H5C_OK;
}

static int fit_run(const h5c_request *request, int axis, uint64_t length, struct run *run)
{
    run->start = request->start ? request->start[axis] : 0;
    run->step = request->stride ? request->stride[axis] : 1;
    if (run->step == 0)
        return FAIL(H5C_ERR_INVALID, "the stride of axis %d is zero", axis);
    uint64_t left = length - MIN(run->start, length);
    uint64_t fitting = run->step == 1 ? left : divide_up(left, run->step);
    run->count = request->count ? request->count[axis] : fitting;
    if (run->start > length || run->count > fitting)
        return FAIL(H5C_ERR_RANGE,
                    "the selection is out of range: axis %d has length %" PRIu64
                    ", but start is %" PRIu64 ", count %" PRIu64 " and stride %" PRIu64,
                    axis, length, run->start, run->count, run->step);
    if (run->count == 1)
        run->step = 1;
    return H5C_OK;
}

struct listed_index {
    uint64_t index, position;
};

static int compare_indices(const void *left, const void *right)
{
    const struct listed_index *a = left, *b = right;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Lists the indices of `subscript` or, if that is NULL, the request's `indices`. */
static int list_indices(const h5c_request *request, const h5c_subscript *subscript, int axis,
                        uint64_t length, struct listed_index *listed, size_t n)
{
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < n; i++) {
        int64_t given =
            subscript ? subscript->indices[i] : (int64_t)MIN(request->indices[i], INT64_MAX);
        listed[i].position = i;
        rc = subscript_index(given, axis, length, &listed[i].index);
    }
    return rc;
}

/* Turns an index list into sorted runs. `whole` gives the output step, and gets the count. */
static int fit_indices(struct plan *plan, const h5c_subscript *subscript, int axis, uint64_t length,
                       struct run *whole)
{
    size_t n = whole->count = subscript ? subscript->n_indices : plan->request->n_indices;
    struct listed_index *listed = reallocarray(NULL, n + 1, sizeof *listed);
    int rc =
        listed ? list_indices(plan->request, subscript, axis, length, listed, n) : FAIL_NO_MEMORY();
    if (rc == H5C_OK)
        qsort(listed, n, sizeof *listed, compare_indices);
    vector_clear(&plan->index_runs);
    for (size_t i = 0; rc == H5C_OK && i < n; i++)
        runs_append(&plan->index_runs,
                    (struct run){listed[i].index, 1, 1, listed[i].position * whole->to_step, 1});
    free(listed);
    return plan->index_runs.failed ? FAIL_NO_MEMORY() : rc;
}

static int fit_axis(struct plan *plan, const h5c_subscript *subscript, int axis, uint64_t length,
                    struct run *run, struct axis *fitted)
{
    const h5c_request *request = plan->request;
    *fitted = (struct axis){run, 1};
    if (subscript ? subscript->kind != H5C_INDEX_LIST
                  : !request->indices || axis != request->index_axis)
        return subscript ? subscript_run(subscript, axis, length, run, &plan->arrangement)
                         : fit_run(request, axis, length, run);
    int rc = fit_indices(plan, subscript, axis, length, run);
    *fitted = axis_of_runs(&plan->index_runs);
    return rc;
}

static int fit_slab(struct plan *plan, const struct layout *layout)
{
    h5c_request *request = plan->request;
    const h5c_subscript *subscripts[H5C_MAX_RANK];
    bool has_subscripts = request->n_subscripts > 0;
    int rc = has_subscripts ? subscripts_by_axis(request, layout->rank, subscripts) : H5C_OK;
    plan->arrangement = (struct arrangement){0};
    struct axis *axes = plan->usual_axes;
    struct run *runs = plan->usual_runs;
    if (layout->rank > USUAL_RANK) {
        free(plan->for_higher_rank);
        if (!(axes = plan->for_higher_rank = calloc(layout->rank, sizeof *axes + sizeof *runs)))
            return FAIL_NO_MEMORY();
        runs = (struct run *)(axes + layout->rank);
    }
    plan->selection.axes = axes;
    uint64_t to_step = 1;
    for (int axis = layout->rank - 1; rc == H5C_OK && axis >= 0; axis--) {
        runs[axis] = (struct run){.to_step = to_step};
        rc = fit_axis(plan, has_subscripts ? subscripts[axis] : NULL, axis, layout->shape[axis],
                      &runs[axis], &axes[axis]);
        to_step *= request->result_shape[axis] = runs[axis].count;
    }
    request->result_rank = layout->rank;
    return rc;
}

int plan_fit_selection(struct plan *plan, const struct layout *layout)
{
    h5c_request *request = plan->request;
    struct selection *selection = &plan->selection;
    *selection = (struct selection){.rank = layout->rank};
    if ((request->points || request_has_slab(request)) && request->rank != layout->rank)
        return FAIL(H5C_ERR_RANGE, "the selection has rank %d, but the dataset has rank %d",
                    request->rank, layout->rank);
    int rc = request->points ? fit_points(plan, layout) : fit_slab(plan, layout);
    if (rc)
        return rc;

    uint64_t size;
    selection->n_elements = !layout->is_null;
    if (!multiply_all(&selection->n_elements, request->result_shape, request->result_rank) ||
        __builtin_mul_overflow(selection->n_elements, request->datatype->size, &size) ||
        size > PTRDIFF_MAX)
        return FAIL(H5C_ERR_LIMIT, "the selection is larger than any memory");
    request->size = size;
    return H5C_OK;
}
