/* Direct reads of contiguous and compact datasets. */
#include <stdlib.h>

#include "client/src/base/parallel.h"
#include "client/src/decode/unpack.h"
#include "client/src/storage/fetch.h"

#define TASKS_PER_THREAD 8

/* Task i is the points, or the indices along `axis`, from first + i * length on. */
struct slabs {
    const struct reading *reading;
    int axis;
    uint64_t first, end, length;
};

static int deliver_all(struct origin origin)
{
    return selection_visit_all(origin.reading->selection, origin.reading->layout->shape,
                               deliver_row, &origin);
}

int gather_contiguous(const struct reading *reading, struct gather *gather)
{
    return deliver_all((struct origin){reading, gather, reading->layout->offset, NULL});
}

static int read_slabs(struct tasks *tasks, void *context)
{
    const struct slabs *slabs = context;
    const struct reading *reading = slabs->reading;
    const struct layout *layout = reading->layout;
    struct gather gather = {.source = reading->source};
    struct origin origin = {reading, &gather, layout->offset, NULL};
    struct box box;
    box_init(&box, layout->rank, layout->shape);
    int rc = H5C_OK;
    for (size_t task, next; rc == H5C_OK && tasks_take(tasks, 1, &task, &next);) {
        uint64_t low = slabs->first + task * slabs->length;
        uint64_t high = MIN(low + slabs->length, slabs->end);
        if (reading->selection->points) {
            rc = selection_visit_points(reading->selection, &box, low, high, deliver_row, &origin);
        } else {
            box.low[slabs->axis] = low;
            box.high[slabs->axis] = high;
            origin.offset = layout->offset + low * box.strides[slabs->axis] * layout->type->size;
            rc = selection_visit(reading->selection, &box, deliver_row, &origin);
        }
        if (rc == H5C_OK)
            rc = gather_flush(&gather); /* read now, or one thread might take every task */
    }
    return gather_finish(&gather, rc);
}

/* Cuts across the first axis that is long enough, which keeps each slab's bytes together. */
static struct slabs cut_into_slabs(const struct reading *reading, uint64_t n_wanted)
{
    const struct selection *selection = reading->selection;
    struct slabs slabs = {.reading = reading, .end = selection->n_elements};
    uint64_t most_indices = 0;
    for (int i = 0; !selection->points && i < selection->rank; i++) {
        struct axis axis = selection->axes[i];
        uint64_t n_indices = axis_count(axis, 0, UINT64_MAX);
        if (n_indices > most_indices) {
            most_indices = n_indices;
            slabs.axis = i;
            slabs.first = axis.runs[0].start;
            slabs.end = run_last(&axis.runs[axis.n_runs - 1]) + 1;
            if (n_indices >= n_wanted)
                break;
        }
    }
    slabs.length = divide_up(slabs.end - slabs.first, n_wanted);
    return slabs;
}

static int read_contiguous(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    const struct selection *selection = reading->selection;
    uint64_t size = layout->type->size, work = COPY_TIME(selection->n_elements * size);
    if (selection->points)
        work += selection->n_elements * SCATTERED_READ_TIME;
    unsigned n_threads = layout->rank > 0 ? reading_width(reading, work) : 1;
    if (n_threads > 1) {
        struct slabs slabs = cut_into_slabs(reading, n_threads * TASKS_PER_THREAD);
        return parallel_run(reading->source->client, n_threads,
                            divide_up(slabs.end - slabs.first, slabs.length), read_slabs, &slabs);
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

static int read_compact(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    uint64_t n_elements = 1;
    multiply_all(&n_elements, layout->shape, layout->rank);
    struct unpacked unpacked;
    int rc = unpack_values(layout->type, n_elements, layout->compact, reading->arena, &unpacked);
    if (rc == H5C_OK)
        rc = deliver_all((struct origin){.reading = reading, .memory = unpacked.elements});
    free(unpacked.allocation);
    return rc;
}

int read_unchunked(const struct reading *reading)
{
    if (reading->layout->storage == H5C_COMPACT)
        return read_compact(reading);
    if (reading->layout->offset == OFFSET_UNWRITTEN)
        return deliver_all((struct origin){.reading = reading});
    int rc = source_need_descriptor(reading->source);
    return rc ? rc : read_contiguous(reading);
}
