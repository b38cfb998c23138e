#include "client/src/storage/decode_ahead.h"

#include "client/src/base/parallel.h"

#define LEAST_IN_ORDER 3
#define TIME_PER_THREAD (2 * MILLISECOND) /* long enough for its start to cost little */

uint64_t decode_ahead_note(const struct chunk_round *round)
{
    struct object *object = round->reading->object;
    uint64_t first = round->chunks->number, end = round->chunks[round->n_chunks - 1].number + 1;
    uint64_t expected = object->next_chunk;
    if (end == expected)
        return object->n_chunks_in_order; /* more of the same chunks */
    bool follows = (first == expected || first + 1 == expected) && end - first == round->n_chunks;
    object->next_chunk = end;
    uint64_t n_in_order = follows ? object->n_chunks_in_order + (end - expected) : 0;
    object->n_chunks_in_order = n_in_order;
    return n_in_order;
}

void decode_ahead_extend(struct chunk_round *round, uint64_t n_in_order)
{
    const struct reading *reading = round->reading;
    const h5c_client *client = reading->source->client;
    if (n_in_order < LEAST_IN_ORDER || !round->iter.done || !filters_are_slow(reading->layout) ||
        !file_is_settled(reading->source->file) || reading->converter.follower)
        return;
    uint64_t grid[H5C_MAX_RANK], next = round->chunks[round->n_chunks - 1].number + 1;
    uint64_t n = MIN(layout_chunk_grid(reading->layout, grid) - next, n_in_order);
    n = MIN(MIN(n, MOST_CHUNKS_AHEAD), client->buffers.budget / 2 / round->chunk_bytes);
    uint64_t each = MAX(filters_time(reading->layout, round->chunk_bytes), 1);
    uint64_t n_threads = parallel_width_if_idle(client, (round->n_chunks + n) * each);
    uint64_t wanted = n_threads * divide_up(TIME_PER_THREAD, each);
    if (n_threads == 1 || wanted <= round->n_chunks)
        return;
    n = MIN(n, wanted - round->n_chunks);
    struct chunk *ahead = round->chunks + round->n_chunks;
    for (size_t i = 0; i < n; i++)
        ahead[i] = (struct chunk){.number = next + i};
    if (n > 0 && chunks_locate(reading->source, reading->object, ahead, n) == H5C_OK)
        round->n_chunks += n;
}
