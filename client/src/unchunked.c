/* Direct reads of contiguous and compact datasets. */
#include "client/src/parallel.h"
#include "client/src/reading.h"

#define TASKS_PER_THREAD 8

/* Task i is the points, or the indices along `axis`, from first + i * length on. */
struct slabs {
    const struct reading *reading;
    int axis;
    uint64_t first, end, length;
};

static int deliver_points(struct origin *origin, const struct box *box, size_t first, size_t end)
{
    const struct selection *selection = origin->reading->selection;
    const uint64_t *coordinate = selection->points + first * (size_t)selection->rank;
    int rc = H5C_OK;
    for (size_t i = first; rc == H5C_OK && i < end; i++) {
        struct row row = {0, 1, selection_point_to(selection, i), 1, 1};
        for (int axis = 0; axis < selection->rank; axis++)
            row.from += *coordinate++ * box->strides[axis];
        rc = deliver_row(&row, origin);
    }
    return rc;
}

static int deliver_all(struct origin origin)
{
    const struct selection *selection = origin.reading->selection;
    struct box box;
    box_init(&box, selection->rank, origin.reading->object->layout.shape);
    return selection->points ? deliver_points(&origin, &box, 0, selection->n_elements)
                             : selection_visit(selection, &box, deliver_row, &origin);
}

int gather_contiguous(const struct reading *reading, struct gather *gather)
{
    return deliver_all((struct origin){reading, gather, reading->object->layout.offset, NULL});
}

static int read_slabs(struct tasks *tasks, void *context)
{
    const struct slabs *slabs = context;
    const struct reading *reading = slabs->reading;
    const struct layout *layout = &reading->object->layout;
    struct gather gather = {.source = reading->source};
    struct origin origin = {reading, &gather, layout->offset, NULL};
    struct box box;
    box_init(&box, layout->rank, layout->shape);
    int rc = H5C_OK;
    for (size_t task, next; rc == H5C_OK && tasks_take(tasks, 1, &task, &next);) {
        uint64_t low = slabs->first + task * slabs->length;
        uint64_t high = MIN(low + slabs->length, slabs->end);
        if (reading->selection->points) {
            rc = deliver_points(&origin, &box, low, high);
        } else {
            box.low[slabs->axis] = low;
            box.high[slabs->axis] = high;
            origin.offset = layout->offset + low * box.strides[slabs->axis] * layout->type->size;
            rc = selection_visit(reading->selection, &box, deliver_row, &origin);
        }
        if (rc == H5C_OK)
            rc = gather_flush(&gather); /* or one thread might queue every task */
    }
    return gather_finish(&gather, rc);
}

/* Cuts across the first axis that is long enough, which keeps each slab's bytes together. */
static struct slabs cut_into_slabs(const struct reading *reading, uint64_t n_wanted)
{
    const struct selection *selection = reading->selection;
    struct slabs slabs = {.reading = reading, .end = selection->n_elements};
    uint64_t most_indices = 0;
    for (int i = 0; !selection->points && i < selection->rank && most_indices < n_wanted; i++) {
        struct axis axis = selection->axes[i];
        uint64_t n_indices = axis_count(axis, 0, UINT64_MAX);
        if (n_indices > most_indices) {
            most_indices = n_indices;
            slabs.axis = i;
            slabs.first = axis.runs[0].start;
            slabs.end = run_last(&axis.runs[axis.n_runs - 1]) + 1;
        }
    }
    slabs.length = divide_up(slabs.end - slabs.first, n_wanted);
    return slabs;
}

static int read_contiguous(const struct reading *reading)
{
    const struct layout *layout = &reading->object->layout;
    const struct selection *selection = reading->selection;
    uint64_t size = layout->type->size, work = COPY_TIME(selection->n_elements * size);
    if (selection->points)
        work += selection->n_elements * SCATTERED_READ_TIME;
    unsigned n_threads = layout->rank > 0 ? reading_width(reading, work) : 1;
    if (n_threads > 1) {
        struct slabs slabs = cut_into_slabs(reading, n_threads * TASKS_PER_THREAD);
        return parallel_run(n_threads, divide_up(slabs.end - slabs.first, slabs.length), read_slabs,
                            &slabs);
    }

    struct box box;
    struct row row;
    box_init(&box, layout->rank, layout->shape);
    if (reading->converter.is_copy && selection_is_one_row(selection, &box, &row) &&
        row.from_step == 1 && row.to_step == 1)
        return source_read(reading->source, reading->out + row.to * size, row.count * size,
                           layout->offset + row.from * size);
    struct gather gather = {.source = reading->source};
    return gather_finish(&gather, gather_contiguous(reading, &gather));
}

int read_unchunked(const struct reading *reading)
{
    const struct layout *layout = &reading->object->layout;
    if (layout->storage == H5C_COMPACT || layout->offset == OFFSET_UNWRITTEN)
        return deliver_all((struct origin){.reading = reading, .memory = layout->compact.data});
    int rc = source_need_descriptor(reading->source);
    return rc ? rc : read_contiguous(reading);
}
