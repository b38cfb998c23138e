/* Direct reads of chunked datasets, in rounds of a bounded number of chunks. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/src/base/parallel.h"
#include "client/src/storage/decode_ahead.h"
#include "client/src/storage/decoded_chunks.h"
#include "client/src/storage/filtered.h"

#define CHUNKS_PER_ROUND 32768
#define CHUNK_OVERHEAD_TIME 40
#define TASK_TIME (200 * MICROSECOND)
#define MOST_READS_OF_MOVING_CHUNK 8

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
    bool is_written = address.offset > 0 || address.size > 0;
    bool is_addressable = address.offset <= (uint64_t)INT64_MAX - address.size;
    bool is_filtered = round->all_filters & ~address.skipped_filters &&
                       !(overhangs && round->iter.layout->raw_edge_chunks);
    if (chunk >= round->chunks + round->n_selected) {
        if (is_written && is_addressable && is_filtered)
            decode_chunk_ahead(reader, chunk);
        return H5C_OK;
    }
    if (!is_written)
        return chunk_deliver(reader, chunk, (struct origin){0});
    if (!is_addressable)
        return STATUS_SERVE;
    if (is_filtered)
        return read_filtered_chunk(reader, chunk);
    if (address.size < round->chunk_bytes && address.size < chunk_bytes_needed(reader))
        return FAIL(H5C_ERR_CORRUPT, "chunk %" PRIu64 " has %" PRIu32 " bytes instead of %zu",
                    chunk->number, address.size, chunk_bytes_needed(reader));
    *n = count_stacked(reader, chunk, n_left);
    int axis = round->iter.stacking_axis;
    if (*n > 1)
        reader->box.high[axis] += (*n - 1) * round->iter.layout->chunk_shape[axis];
    return chunk_deliver(reader, chunk,
                         (struct origin){.gather = &reader->gather, .offset = address.offset});
}

static int read_chunks(struct tasks *tasks, void *context)
{
    const struct chunk_round *round = context;
    struct chunk_reader reader;
    chunk_reader_init(&reader, round);
    int rc = H5C_OK;
    for (size_t i, end; rc == H5C_OK && tasks_take(tasks, round->chunks_per_task, &i, &end);) {
        for (size_t n; rc == H5C_OK && (n = end - i) > 0; i += n)
            rc = read_chunk(&reader, &round->chunks[i], &n);
        if (rc == H5C_OK)
            rc = gather_flush(&reader.gather); /* read now, or one thread might take every task */
    }
    return chunk_reader_finish(&reader, rc);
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

static uint64_t estimate_work(const struct chunk_round *round, bool must_decode)
{
    const struct reading *reading = round->reading;
    uint64_t bytes = round->n_chunks * round->chunk_bytes;
    uint64_t work = round->n_chunks * CHUNK_OVERHEAD_TIME;
    if (must_decode)
        return work + filters_time(reading->layout, bytes);
    if (round->iter.points)
        return work + (round->chunks[round->n_chunks - 1].end_point - round->chunks->first_point) *
                          SCATTERED_READ_TIME;
    return work + COPY_TIME(MIN(bytes, reading->selection->n_elements * reading->type->size));
}

/* Chooses how the round's chunks are kept. Returns whether they seem to need decoding. */
static bool prepare_filtered(struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    decoded_chunks_begin_round(round);
    /* If not all fit, they would evict each other before the next read. */
    round->fits_buffers =
        !reading->object->chunks_may_move &&
        round->n_chunks * (round->chunk_bytes + KIB) <= reading->source->client->buffers.budget;
    uint64_t n_in_order = round->only_checks_edges ? 0 : decode_ahead_note(round);
    bool is_decoded =
        decoded_chunk_exists(round, &round->chunks[round->n_chunks / 2]) &&
        (round->n_chunks <= 2 || decoded_chunk_exists(round, &round->chunks[round->n_chunks - 1]));
    unsigned n_hits = reading->object->n_hits_in_row;
    if (!is_decoded || n_hits < CONVINCING_HITS)
        reading->object->n_hits_in_row = is_decoded ? n_hits + 1 : 0;
    if (is_decoded)
        return false;
    decode_ahead_extend(round, n_in_order);
    decoded_chunks_judge_scan(round, n_in_order);
    announce(round);
    return true;
}

static int read_located(struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    struct source *source = reading->source;
    round->n_selected = round->n_chunks;
    uint64_t work = estimate_work(round, round->all_filters && prepare_filtered(round));
    unsigned n_threads = reading_width(reading, work);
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
    size_t n_ahead = layout->n_filters > 0 ? MOST_CHUNKS_AHEAD : 0;
    struct chunk_round round = {.reading = reading,
                                .chunk_bytes = layout_chunk_bytes(layout),
                                .only_checks_edges = only_checks_edges,
                                .all_filters = (uint32_t)((UINT64_C(1) << layout->n_filters) - 1),
                                .chunks = malloc((most + n_ahead) * sizeof(struct chunk))};
    int rc =
        round.chunks ? chunk_iter_start(&round.iter, layout, reading->selection) : FAIL_NO_MEMORY();
    while (rc == H5C_OK && (round.n_chunks = chunk_iter_take(&round.iter, round.chunks, most)))
        rc = run_round(&round);
    shared_chunks_end(&round.shared);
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
