#include "client/src/select/projection.h"

#include "client/src/base/error.h"

#define POINTS_PER_READ 65536

/* Appends the runs of `source` that correspond to the indices that `axis` selects of `target`. */
static void project_axis(struct axis axis, const struct pattern *target,
                         const struct pattern *source, run_vector *runs)
{
    uint64_t high = pattern_index(target, target->length - 1) + 1, ordinal;
    axis = axis_slice(axis, target->start, high);
    for (size_t i = 0; i < axis.n_runs; i++) {
        struct run run = axis.runs[i];
        if (!run_clip(&run, target->start, high))
            continue;
        if (target->stride == 1 && source->block == 1) {
            run.start = pattern_index(source, run.start - target->start);
            run.step *= source->stride;
            runs_append(runs, run);
            continue;
        }
        for (; run.count > 0; run.count--, run.start += run.step, run.to += run.to_step)
            if (pattern_ordinal(target, run.start, &ordinal))
                runs_append(runs, (struct run){pattern_index(source, ordinal), 1, 1, run.to, 1});
    }
}

static uint64_t count_along(struct axis axis, const struct pattern *target, uint64_t high)
{
    if (target->stride == 1)
        return axis_count(axis, target->start, high);
    uint64_t count = 0, ordinal;
    axis = axis_slice(axis, target->start, high);
    for (size_t i = 0; i < axis.n_runs; i++) {
        struct run run = axis.runs[i];
        if (run_clip(&run, target->start, high))
            for (; run.count > 0; run.count--, run.start += run.step)
                count += pattern_ordinal(target, run.start, &ordinal);
    }
    return count;
}

/* Projects element by element, for selections and mappings that cannot go axis by axis. */
struct elements {
    const struct numbering *target, *source; /* no source: only count */
    projection_reader *read;
    void *context;
    VECTOR(uint64_t) points, point_to;
    uint64_t count;
};

static int read_points(struct elements *elements)
{
    if (elements->points.failed || elements->point_to.failed)
        return FAIL_NO_MEMORY();
    struct selection selection = {.rank = elements->source->rank,
                                  .n_elements = elements->count,
                                  .points = elements->points.items,
                                  .point_to = elements->point_to.items};
    elements->points.count = elements->point_to.count = elements->count = 0;
    if (selection.rank > 0)
        return selection.n_elements ? elements->read(&selection, elements->context) : H5C_OK;
    int rc = H5C_OK; /* a scalar has no points */
    for (size_t i = 0; rc == H5C_OK && i < selection.n_elements; i++)
        rc = elements->read(&(struct selection){.n_elements = 1, .first_to = selection.point_to[i]},
                            elements->context);
    return rc;
}

static int take_element(struct elements *elements, const uint64_t *coordinates, uint64_t to)
{
    uint64_t ordinal, in_source[H5C_MAX_RANK];
    if (!numbering_ordinal(elements->target, coordinates, &ordinal))
        return H5C_OK;
    elements->count++;
    if (!elements->source)
        return H5C_OK;
    numbering_coordinates(elements->source, ordinal, in_source);
    vector_append(&elements->points, in_source, (size_t)elements->source->rank);
    vector_push(&elements->point_to, to);
    return elements->count == POINTS_PER_READ ? read_points(elements) : H5C_OK;
}

static int take_row(const struct row *row, void *context)
{
    struct elements *elements = context;
    uint64_t coordinates[H5C_MAX_RANK];
    int rc = H5C_OK;
    for (uint64_t i = 0; rc == H5C_OK && i < row->count; i++) {
        box_coordinates(&elements->target->bounds, elements->target->rank,
                        row->from + i * row->from_step, coordinates);
        rc = take_element(elements, coordinates, row->to + i * row->to_step);
    }
    return rc;
}

static size_t first_point_from(const struct selection *selection, uint64_t index)
{
    size_t low = 0, high = selection->n_elements;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (selection->points[middle * (size_t)selection->rank] < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int take_elements(const struct selection *selection, struct elements *elements)
{
    const struct box *bounds = &elements->target->bounds;
    if (!selection->points)
        return selection_visit(selection, bounds, take_row, elements);
    int rc = H5C_OK;
    size_t end = first_point_from(selection, bounds->high[0]);
    for (size_t i = first_point_from(selection, bounds->low[0]); rc == H5C_OK && i < end; i++)
        rc = take_element(elements, selection->points + i * (size_t)selection->rank,
                          selection_point_to(selection, i));
    return rc;
}

int projection_count(const struct selection *selection, struct numbering *target, uint64_t *count)
{
    const struct box *bounds = &target->bounds;
    *count = !target->is_empty;
    for (int axis = 0; *count && !selection->points && axis < target->rank; axis++)
        *count *= target->blocks
                      ? axis_count(selection->axes[axis], bounds->low[axis], bounds->high[axis])
                      : count_along(selection->axes[axis], &target->axes[axis], bounds->high[axis]);
    if (*count == 0 || (!selection->points && !target->blocks))
        return H5C_OK;
    struct elements elements = {.target = target};
    int rc = numbering_index(target);
    if (rc == H5C_OK)
        rc = take_elements(selection, &elements);
    numbering_deinit(target);
    *count = elements.count;
    return rc;
}

static int read_by_elements(const struct selection *selection, struct numbering *target,
                            struct numbering *source, struct elements elements)
{
    int rc = numbering_index(target);
    if (rc == H5C_OK)
        rc = numbering_index(source);
    if (rc == H5C_OK && numbering_count(source) != numbering_count(target))
        rc = FAIL(H5C_ERR_RANGE, "it does not have as many elements as are mapped to it");
    if (rc == H5C_OK)
        rc = take_elements(selection, &elements);
    if (rc == H5C_OK)
        rc = read_points(&elements);
    vector_deinit(&elements.points);
    vector_deinit(&elements.point_to);
    numbering_deinit(target);
    numbering_deinit(source);
    return rc;
}

/* Pairs the axes that are longer than one. `partner` is -1 for the target's other axes. */
static bool pair_axes(const struct numbering *target, const struct numbering *source, int *partner)
{
    int next = 0;
    for (int axis = 0;; axis++) {
        while (next < source->rank && source->axes[next].length == 1)
            next++;
        if (axis == target->rank)
            return next == source->rank;
        partner[axis] = -1;
        if (target->axes[axis].length == 1)
            continue;
        if (next == source->rank || source->axes[next].length != target->axes[axis].length)
            return false;
        partner[axis] = next++;
    }
}

/* A target axis with no partner only shifts the output, once per selection of its index. */
struct by_axes {
    struct selection projected;
    run_vector runs[H5C_MAX_RANK];
    int rank, partner[H5C_MAX_RANK];
    projection_reader *read;
    void *context;
};

static int read_shifted(struct by_axes *plan, int axis, uint64_t shift)
{
    while (axis < plan->rank && plan->partner[axis] >= 0)
        axis++;
    if (axis == plan->rank) {
        plan->projected.first_to = shift;
        return plan->read(&plan->projected, plan->context);
    }
    struct axis repeats = axis_of_runs(&plan->runs[axis]);
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < repeats.n_runs; i++)
        rc = read_shifted(plan, axis + 1, shift + repeats.runs[i].to);
    return rc;
}

static int read_by_axes(const struct selection *selection, const struct numbering *target,
                        const struct numbering *source, struct by_axes *plan)
{
    struct selection *projected = &plan->projected;
    struct axis axes[H5C_MAX_RANK];
    struct run firsts[H5C_MAX_RANK];
    projected->axes = axes;
    for (int axis = 0; axis < source->rank; axis++) {
        firsts[axis] = (struct run){source->axes[axis].start, 1, 1, 0, 1};
        axes[axis] = (struct axis){&firsts[axis], 1};
    }
    bool failed = false;
    for (int axis = 0; axis < target->rank; axis++) {
        int partner = plan->partner[axis];
        project_axis(selection->axes[axis], &target->axes[axis],
                     partner < 0 ? &target->axes[axis] : &source->axes[partner], &plan->runs[axis]);
        failed |= plan->runs[axis].failed;
        if (partner >= 0) {
            axes[partner] = axis_of_runs(&plan->runs[axis]);
            projected->n_elements *= axis_count(axes[partner], 0, UINT64_MAX);
        }
    }
    int rc = failed                  ? FAIL_NO_MEMORY()
             : projected->n_elements ? read_shifted(plan, 0, selection->first_to)
                                     : H5C_OK;
    for (int axis = 0; axis < target->rank; axis++)
        vector_deinit(&plan->runs[axis]);
    projected->axes = NULL;
    return rc;
}

int projection_read(const struct selection *selection, struct numbering *target,
                    struct numbering *source, projection_reader *read, void *context)
{
    struct by_axes plan = {.projected = {.rank = source->rank, .n_elements = 1},
                           .rank = target->rank,
                           .read = read,
                           .context = context};
    if (!selection->points && !target->blocks && !source->blocks &&
        pair_axes(target, source, plan.partner))
        return read_by_axes(selection, target, source, &plan);
    return read_by_elements(selection, target, source,
                            (struct elements){target, source, read, context, {0}, {0}, 0});
}
