#include "client/src/storage/chunk_round.h"

void chunk_reader_init(struct chunk_reader *reader, const struct chunk_round *round)
{
    struct source *source = round->reading->source;
    *reader = (struct chunk_reader){
        .round = round, .gather.source = source, .decoder.spares = &source->client->spares};
    box_init(&reader->box, round->iter.layout->rank, round->iter.layout->chunk_shape);
}

int chunk_reader_finish(struct chunk_reader *reader, int status)
{
    spares_take(reader->decoder.spares, &reader->stored);
    spares_take(reader->decoder.spares, &reader->decoded);
    decoder_deinit(&reader->decoder);
    return gather_finish(&reader->gather, status);
}

int chunk_deliver(struct chunk_reader *reader, const struct chunk *chunk, struct origin origin)
{
    const struct placed_point *points = reader->round->iter.points;
    origin.reading = reader->round->reading;
    if (reader->round->only_checks_edges)
        return H5C_OK;
    if (!points)
        return selection_visit(origin.reading->selection, &reader->box, deliver_row, &origin);
    int rc = H5C_OK;
    for (size_t i = chunk->first_point; rc == H5C_OK && i < chunk->end_point; i++)
        rc = deliver_row(&(struct row){points[i].from, 1, points[i].to, 1, 1}, &origin);
    return rc;
}

static size_t element_bytes(const struct chunk_round *round)
{
    return round->form ? round->reading->converter.from_size : round->iter.layout->type->size;
}

size_t chunk_bytes_needed(const struct chunk_reader *reader)
{
    const struct layout *layout = reader->round->iter.layout;
    const struct box *box = &reader->box;
    uint64_t last = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        last = last * layout->chunk_shape[axis] +
               (MIN(box->high[axis], layout->shape[axis]) - 1 - box->low[axis]);
    return (last + 1) * element_bytes(reader->round);
}

/* The first and the last selected index from `low` up to `high`. There must be one. */
static void axis_ends(struct axis axis, uint64_t low, uint64_t high, uint64_t ends[2])
{
    axis = axis_slice(axis, low, high);
    ends[0] = high - 1, ends[1] = low;
    for (size_t i = 0; i < axis.n_runs; i++) {
        struct run run = axis.runs[i];
        if (run_clip(&run, low, high)) {
            ends[0] = MIN(ends[0], run.start);
            ends[1] = MAX(ends[1], run_last(&run));
        }
    }
}

struct chunk_part chunk_part_of(const struct chunk_reader *reader, const struct chunk *chunk)
{
    const struct reading *reading = reader->round->reading;
    const struct selection *selection = reading->selection;
    const struct placed_point *points = reader->round->iter.points;
    const struct box *box = &reader->box;
    size_t size = element_bytes(reader->round);
    if (points)
        return (struct chunk_part){.span = {points[chunk->first_point].from * size,
                                            (points[chunk->end_point - 1].from + 1) * size}};
    struct chunk_part part = {.span.end = size, .is_whole = true};
    for (int axis = 0; axis < selection->rank; axis++) {
        uint64_t low = box->low[axis], high = MIN(box->high[axis], reading->layout->shape[axis]);
        uint64_t ends[2];
        axis_ends(selection->axes[axis], low, high, ends);
        part.span.start += (ends[0] - low) * box->strides[axis] * size;
        part.span.end += (ends[1] - low) * box->strides[axis] * size;
        part.is_whole &= axis_count(selection->axes[axis], low, high) >= high - low;
    }
    struct row row;
    if (reading->converter.is_copy && !reader->round->only_checks_edges &&
        selection_is_one_row(selection, box, &row) && (row.to_step == 1 || row.count == 1) &&
        row.count * size == span_size(part.span))
        part.in_result = reading->out + row.to * size;
    return part;
}

char *chunk_part_room(struct chunk_reader *reader, const struct chunk_part *part)
{
    return part->in_result
               ? part->in_result
               : spares_fit(reader->decoder.spares, &reader->decoded, span_size(part->span));
}

int chunk_deliver_part(struct chunk_reader *reader, const struct chunk *chunk,
                       const struct chunk_part *part)
{
    struct origin origin = {.memory = reader->decoded.data, .offset = part->span.start};
    return part->in_result ? H5C_OK : chunk_deliver(reader, chunk, origin);
}
