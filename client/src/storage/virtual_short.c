/* Virtual sources that are shorter than their mappings, as an unfinished writer leaves them. */
#include "client/src/select/projection.h"
#include "client/src/storage/fetch.h"

/* For an irregular target, the best estimate is the length of its bounding box. */
static uint64_t length_along(const struct numbering *target, int axis)
{
    return target->blocks ? target->bounds.high[axis] - target->bounds.low[axis]
                          : target->axes[axis].length;
}

/* Whether the target's last few axes hold exactly that many elements. */
static bool ends_with(const struct numbering *target, uint64_t n_elements)
{
    uint64_t product = 1;
    for (int axis = target->rank - 1; axis >= 0 && product < n_elements; axis--)
        product *= length_along(target, axis);
    return product == n_elements;
}

/* The length along `axis` at which the source would fill the target, row for row; or 0. */
static uint64_t fitting_length(const struct layout *layout, int axis,
                               const struct numbering *target, uint64_t n_mapped)
{
    uint64_t outer = 1, inner = 1;
    if (!multiply_all(&outer, layout->shape, axis) ||
        !multiply_all(&inner, layout->shape + axis + 1, layout->rank - axis - 1) || outer == 0 ||
        inner == 0 || n_mapped % outer != 0 || n_mapped / outer % inner != 0)
        return 0;
    int n_long_axes = 0;
    for (int i = 0; i < target->rank; i++)
        n_long_axes += length_along(target, i) > 1;
    bool rows_agree =
        ends_with(target, inner) && (outer == 1 || ends_with(target, n_mapped / outer));
    return n_long_axes <= 1 || rows_agree ? n_mapped / outer / inner : 0;
}

/* Finds the target's own shape, if the source can grow into it along any number of axes. */
static bool grows_into(const struct layout *layout, const struct numbering *target, uint64_t *shape)
{
    int n_spare = target->rank - layout->rank, axis = 0;
    if (target->blocks || n_spare < 0)
        return false;
    for (int i = 0; i < target->rank; i++) {
        uint64_t length = target->axes[i].length;
        if (length == 1 && n_spare > 0) {
            n_spare--;
            continue;
        }
        if (axis == layout->rank || length < layout->shape[axis] ||
            length > layout->max_shape[axis])
            return false;
        shape[axis++] = length;
    }
    return true;
}

/* The shape is inferred, because a mapping of a whole source does not record it. */
void number_intended_shape(struct numbering *source, const struct layout *layout,
                           const struct numbering *target)
{
    uint64_t shape[H5C_MAX_RANK], n_mapped = numbering_count(target);
    if (grows_into(layout, target, shape)) {
        numbering_init_all(source, layout->rank, shape);
        return;
    }
    numbering_init_all(source, layout->rank, layout->shape);
    if (n_mapped == UINT64_MAX)
        return;
    bool can_grow = false;
    for (int axis = 0; axis < layout->rank; axis++)
        can_grow |= layout->max_shape[axis] > layout->shape[axis];
    for (int axis = 0; axis < layout->rank; axis++) {
        uint64_t length = fitting_length(layout, axis, target, n_mapped);
        bool is_scan_axis = can_grow ? length <= layout->max_shape[axis] : axis == 0;
        if (length > layout->shape[axis] && is_scan_axis) {
            source->is_empty = false;
            numbering_set_axis(source, axis, (struct pattern){0, 1, 1, length});
            return;
        }
    }
}

static bool lies_within(const uint64_t *point, const struct layout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++)
        if (point[axis] >= layout->shape[axis])
            return false;
    return true;
}

static bool reaches_past(const struct selection *selection, const struct layout *layout)
{
    for (size_t i = 0; selection->points && i < selection->n_elements; i++)
        if (!lies_within(selection->points + i * (size_t)selection->rank, layout))
            return true;
    for (int i = 0; !selection->points && i < selection->rank; i++)
        if (axis_count(selection->axes[i], layout->shape[i], UINT64_MAX) > 0)
            return true;
    return false;
}

static int read_selection(const struct selection *selection, void *reading)
{
    struct reading selected = *(struct reading *)reading;
    selected.selection = selection;
    return selection->n_elements > 0 ? reading_run(&selected) : H5C_OK;
}

static int read_present_points(struct reading *reading, const struct selection *selection)
{
    VECTOR(uint64_t) points = {0}, point_to = {0};
    struct selection present = {.rank = selection->rank};
    for (size_t i = 0; i < selection->n_elements; i++) {
        const uint64_t *point = selection->points + i * (size_t)selection->rank;
        uint64_t to = selection_point_to(selection, i);
        if (!lies_within(point, reading->layout))
            continue;
        vector_append(&points, point, (size_t)selection->rank);
        vector_push(&point_to, to);
        present.n_elements++;
    }
    present.points = points.items;
    present.point_to = point_to.items;
    int rc =
        points.failed || point_to.failed ? FAIL_NO_MEMORY() : read_selection(&present, reading);
    vector_deinit(&points);
    vector_deinit(&point_to);
    return rc;
}

/* Projecting a selection from the source's shape onto that same shape drops what lies outside. */
static int read_present_runs(struct reading *reading, const struct selection *selection)
{
    struct numbering present;
    numbering_init_all(&present, reading->layout->rank, reading->layout->shape);
    return present.is_empty
               ? H5C_OK
               : projection_read(selection, &present, &present, read_selection, reading);
}

int read_from_source(const struct selection *selection, void *context)
{
    struct reading *reading = context;
    if (!reading->layout->is_null && !reaches_past(selection, reading->layout))
        return read_selection(selection, reading);
    if (!(reading->flags & H5C_FILL_MISSING))
        return FAIL(H5C_ERR_RANGE, "it is smaller than what is mapped to it");
    if (reading->layout->is_null)
        return H5C_OK;
    return (selection->points ? read_present_points : read_present_runs)(reading, selection);
}
