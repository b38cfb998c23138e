/* Direct reads of chunked datasets, in rounds of a bounded number of chunks. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/src/base/parallel.h"
#include "client/src/decode/filters.h"
#include "client/src/meta/chunk_iter.h"
#include "client/src/storage/fetch.h"

#define CHUNKS_PER_ROUND 32768
#define CHUNK_OVERHEAD_TIME 40
#define TASK_TIME (200 * MICROSECOND)
#define MOST_READS_OF_MOVING_CHUNK 8

struct chunk_round {
    const struct reading *reading;
    struct chunk_iter iter;
    size_t chunk_bytes;
    uint32_t all_filters; /* a bit for each */

    struct chunk *chunks;
    size_t n_chunks, chunks_per_task;
    bool keeps_decoded, only_checks_edges;
};

/* One thread's state. */
struct chunk_reader {
    const struct chunk_round *round;
    struct box box;
    struct gather gather;
    struct decoder decoder;
    struct buffer stored, decoded;
};

struct decoded_chunk {
    struct node node;
    struct part_key key;
    char bytes[];
};

static int deliver(struct chunk_reader *reader, const struct chunk *chunk, struct origin origin)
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

/* How much of a chunk must exist: some writers end it at its last element inside the shape. */
static size_t bytes_needed(const struct chunk_reader *reader)
{
    const struct layout *layout = reader->round->iter.layout;
    const struct box *box = &reader->box;
    uint64_t last = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        last = last * layout->chunk_shape[axis] +
               (MIN(box->high[axis], layout->shape[axis]) - 1 - box->low[axis]);
    return (last + 1) * layout->type->size;
}

static int decode(struct chunk_reader *reader, const struct chunk *chunk, char *target)
{
    const struct reading *reading = reader->round->reading;
    struct chunk_address address = chunk->address;
    if (address.size > reading->source->file->stamp.size && !reading->object->chunks_may_move)
        return FAIL(H5C_ERR_CORRUPT, "a chunk claims to be larger than the file");
    char *stored = buffer_reserve(&reader->stored, address.size);
    if (!stored || !target)
        return FAIL_NO_MEMORY();
    int rc = source_read(reading->source, stored, address.size, address.offset);
    if (rc == H5C_OK)
        rc = filters_decode(&reader->decoder, reading->layout, address.skipped_filters,
                            (struct bytes){stored, address.size}, target,
                            reader->round->chunk_bytes, bytes_needed(reader));
    if (rc == H5C_ERR_CORRUPT)
        set_cause("chunk %" PRIu64 " is damaged: %s", chunk->number, thread_cause()->text);
    return rc;
}

/* The chunk's place in the result, if it can be decoded straight into that. Otherwise NULL. */
static char *place_in_result(const struct chunk_reader *reader)
{
    const struct reading *reading = reader->round->reading;
    size_t size = reading->converter.to_size;
    struct row row;
    if (reading->converter.is_copy &&
        selection_is_one_row(reading->selection, &reader->box, &row) && row.to_step == 1 &&
        row.count * size == reader->round->chunk_bytes)
        return reading->out + row.to * size;
    return NULL;
}

static bool is_read_in_part(const struct chunk_reader *reader)
{
    const struct selection *selection = reader->round->reading->selection;
    const uint64_t *shape = reader->round->reading->layout->shape;
    for (int axis = 0; !selection->points && axis < selection->rank; axis++) {
        uint64_t low = reader->box.low[axis], high = MIN(reader->box.high[axis], shape[axis]);
        if (axis_count(selection->axes[axis], low, high) < high - low)
            return true;
    }
    return selection->points;
}

static struct node *find_decoded(struct object *object, uint64_t number)
{
    struct part_key key = {PART_DECODED_CHUNK, number};
    return cache_find(&object->node, KEY_BYTES(key));
}

bool chunk_is_decoded(struct object *object, uint64_t number)
{
    struct node *node = find_decoded(object, number);
    node_unref(node);
    return node;
}

/* Decodes a partly read chunk into the cache, since the rest is likely to be wanted next. */
static int decode_and_keep(struct chunk_reader *reader, const struct chunk *chunk,
                           struct node **node)
{
    const struct reading *reading = reader->round->reading;
    const struct source *source = reading->source;
    struct decoded_chunk *decoded = malloc(sizeof *decoded + reader->round->chunk_bytes);
    if (!decoded)
        return FAIL_NO_MEMORY();
    node_init(&decoded->node, sizeof *decoded + reader->round->chunk_bytes, node_free);
    decoded->key = (struct part_key){PART_DECODED_CHUNK, chunk->number};
    if (file_is_settled(source->file))
        flush_mapped_writes(source->descriptor->fd, chunk->address.offset, chunk->address.size);
    int rc = decode(reader, chunk, decoded->bytes);
    *node = rc ? &decoded->node
               : cache_add(&source->client->decoded_chunks, &reading->object->node, &decoded->node,
                           KEY_BYTES(decoded->key));
    return rc;
}

static int read_filtered(struct chunk_reader *reader, const struct chunk *chunk)
{
    char *target = place_in_result(reader);
    if (target)
        return decode(reader, chunk, target);

    struct node *node = find_decoded(reader->round->reading->object, chunk->number);
    int rc = H5C_OK;
    if (!node && reader->round->keeps_decoded && is_read_in_part(reader))
        rc = decode_and_keep(reader, chunk, &node);
    if (node) {
        target = CONTAINER_OF(node, struct decoded_chunk, node)->bytes;
    } else if (rc == H5C_OK) {
        target = buffer_reserve(&reader->decoded, reader->round->chunk_bytes);
        rc = decode(reader, chunk, target);
    }
    if (rc == H5C_OK)
        rc = deliver(reader, chunk, (struct origin){.memory = target});
    node_unref(node);
    return rc;
}

/* How many chunks, from this one on, are adjacent in the file and can be read as one. */
static size_t count_stacked(const struct chunk_reader *reader, const struct chunk *chunk,
                            size_t n_left)
{
    const struct chunk_round *round = reader->round;
    int axis = round->iter.stacking_axis;
    if (axis < 0 || round->all_filters || round->iter.points)
        return 1;
    uint64_t length = round->iter.layout->chunk_shape[axis];
    uint64_t room = round->iter.layout->shape[axis] - reader->box.low[axis];
    size_t n = 1;
    while (n < n_left && n * length < room && chunk[n].number == chunk->number + n &&
           chunk[n].address.offset == chunk->address.offset + n * round->chunk_bytes &&
           chunk[n].address.size == round->chunk_bytes)
        n++;
    return n;
}

/* Reads the first of `*n` chunks, and maybe adjacent ones too. Sets `*n` to how many it read. */
static int read_chunk(struct chunk_reader *reader, const struct chunk *chunk, size_t *n)
{
    size_t n_left = *n;
    *n = 1;
    const struct chunk_round *round = reader->round;
    struct chunk_address address = chunk->address;
    bool overhangs = chunk_iter_place(&round->iter, chunk->number, &reader->box);
    if (round->only_checks_edges && !overhangs)
        return H5C_OK;
    if (address.offset == 0 && address.size == 0)
        return deliver(reader, chunk, (struct origin){0});
    if (address.offset > (uint64_t)INT64_MAX - address.size)
        return STATUS_SERVE;
    if (round->all_filters & ~address.skipped_filters &&
        !(overhangs && round->iter.layout->raw_edge_chunks))
        return read_filtered(reader, chunk);
    if (address.size < round->chunk_bytes && address.size < bytes_needed(reader))
        return FAIL(H5C_ERR_CORRUPT, "chunk %" PRIu64 " has %" PRIu32 " bytes instead of %zu",
                    chunk->number, address.size, bytes_needed(reader));
    *n = count_stacked(reader, chunk, n_left);
    int axis = round->iter.stacking_axis;
    if (*n > 1)
        reader->box.high[axis] += (*n - 1) * round->iter.layout->chunk_shape[axis];
    return deliver(reader, chunk,
                   (struct origin){.gather = &reader->gather, .offset = address.offset});
}

static int read_chunks(struct tasks *tasks, void *context)
{
    const struct chunk_round *round = context;
    struct chunk_reader reader = {.round = round, .gather.source = round->reading->source};
    box_init(&reader.box, round->iter.layout->rank, round->iter.layout->chunk_shape);
    int rc = H5C_OK;
    for (size_t i, end; rc == H5C_OK && tasks_take(tasks, round->chunks_per_task, &i, &end);) {
        for (size_t n; rc == H5C_OK && (n = end - i) > 0; i += n)
            rc = read_chunk(&reader, &round->chunks[i], &n);
        if (rc == H5C_OK)
            rc = gather_flush(&reader.gather); /* read now, or one thread might take every task */
    }
    decoder_deinit(&reader.decoder);
    buffer_deinit(&reader.stored);
    buffer_deinit(&reader.decoded);
    return gather_finish(&reader.gather, rc);
}

/* Filtered chunks are read one at a time, so start readahead for all of them first. */
static void announce(const struct chunk_round *round)
{
    const struct source *source = round->reading->source;
    if (round->n_chunks < 4 ||
        source_has_cached(source, round->chunks[round->n_chunks - 1].address.offset))
        return;
    uint64_t announced = 0;
    for (size_t i = 0; i < round->n_chunks && announced < 256 * MIB; i++) {
        struct chunk_address address = round->chunks[i].address;
        if (address.size > 0)
            source_readahead(source, address.offset, address.size);
        announced += address.size;
    }
}

static uint64_t estimate_work(const struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    uint64_t bytes = round->n_chunks * round->chunk_bytes;
    uint64_t work = round->n_chunks * CHUNK_OVERHEAD_TIME;
    if (round->all_filters)
        return work + DECODE_TIME(bytes);
    if (round->iter.points)
        return work + (round->chunks[round->n_chunks - 1].end_point - round->chunks->first_point) *
                          SCATTERED_READ_TIME;
    return work + COPY_TIME(MIN(bytes, reading->selection->n_elements * reading->type->size));
}

static int read_located(struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    struct source *source = reading->source;
    /* Cache only if all fit: otherwise they would evict each other before the next read. */
    round->keeps_decoded =
        !reading->object->chunks_may_move &&
        round->n_chunks * (round->chunk_bytes + KIB) <= source->client->decoded_chunks.budget;
    uint64_t work = estimate_work(round);
    unsigned n_threads = reading_width(reading, work);
    if (round->all_filters && round->keeps_decoded &&
        chunk_is_decoded(reading->object, round->chunks[round->n_chunks / 2].number))
        n_threads = 1;
    else if (round->all_filters)
        announce(round);
    round->chunks_per_task =
        n_threads == 1 ? round->n_chunks : divide_up(round->n_chunks, work / TASK_TIME);
    return parallel_run(source->client, n_threads, round->n_chunks, read_chunks, round);
}

static void keep_only_moved(struct chunk_round *round)
{
    size_t n_moved = 0;
    for (size_t i = 0; i < round->n_chunks; i++)
        if (round->chunks[i].has_moved)
            round->chunks[n_moved++] = round->chunks[i];
    round->n_chunks = n_moved;
}

/* A SWMR writer moves a filtered chunk as it fills, and rewrites it in place if its size stays the
 * same. So a chunk that seems damaged may have been read during a write, and is read again. */
static int read_until_confirmed(struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    for (int n_reads = 1; round->n_chunks > 0; n_reads++) {
        int outcome = read_located(round);
        bool is_last = n_reads == MOST_READS_OF_MOVING_CHUNK;
        if (outcome && (outcome != H5C_ERR_CORRUPT || is_last))
            return outcome;
        int rc = chunks_confirm(reading->source, reading->object, round->chunks, round->n_chunks);
        if (rc)
            return rc;
        if (outcome == H5C_OK)
            keep_only_moved(round);
        if (is_last && round->n_chunks > 0)
            return STATUS_SERVE;
    }
    return H5C_OK;
}

static int run_round(struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    int rc = chunks_locate(reading->source, reading->object, round->chunks, round->n_chunks);
    if (rc == H5C_OK)
        rc = source_need_descriptor(reading->source);
    if (rc)
        return rc;
    return reading->object->chunks_may_move ? read_until_confirmed(round) : read_located(round);
}

static int run_rounds(const struct reading *reading, bool only_checks_edges)
{
    const struct layout *layout = reading->layout;
    size_t most = MIN(reading->selection->n_elements, CHUNKS_PER_ROUND);
    struct chunk_round round = {.reading = reading,
                                .chunk_bytes = layout_chunk_bytes(layout),
                                .only_checks_edges = only_checks_edges,
                                .all_filters = (uint32_t)((UINT64_C(1) << layout->n_filters) - 1),
                                .chunks = malloc(most * sizeof(struct chunk))};
    int rc =
        round.chunks ? chunk_iter_start(&round.iter, layout, reading->selection) : FAIL_NO_MEMORY();
    while (rc == H5C_OK && (round.n_chunks = chunk_iter_take(&round.iter, round.chunks, most)))
        rc = run_round(&round);
    chunk_iter_end(&round.iter);
    free(round.chunks);
    return rc;
}

int read_chunked(const struct reading *reading)
{
    return run_rounds(reading, false);
}

/* Check before serving: libhdf5 1.x invents the bytes that a short chunk lacks. */
int check_edge_chunks(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    if (layout->storage != H5C_CHUNKED || layout->served_because || filters_first_unknown(layout) ||
        reading->object->chunks_may_move)
        return H5C_OK;
    bool overhangs = false;
    for (int axis = 0; axis < layout->rank; axis++)
        overhangs |= layout->shape[axis] % layout->chunk_shape[axis] != 0;
    int rc = overhangs ? run_rounds(reading, true) : H5C_OK;
    return rc == STATUS_SERVE ? H5C_OK : rc;
}
