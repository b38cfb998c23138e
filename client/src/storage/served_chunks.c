/* Served reads of filters that only libhdf5 decodes. A worker sends whole chunks, which are kept.
 */
#include "client/src/storage/decoded_chunks.h"

#define BYTES_PER_ROUND (16 * MIB)
#define CHUNKS_PER_SERVED_ROUND 1024
#define LARGEST_CHUNK_BYTES (64 * MIB)

/* Has a worker decode the round's chunks into `bytes`, one after the other. */
static int fetch_whole(const struct chunk_round *round, char *bytes)
{
    const struct reading *receiving = round->reading;
    struct source *source = receiving->source;
    struct reading whole = *receiving;
    whole.out = bytes;
    whole.type = receiving->converter.from;
    memset(bytes, 0, round->n_chunks * round->chunk_bytes); /* for what overhangs the shape */
    int rc = source_need_descriptor(source);
    if (rc == H5C_OK)
        flush_mapped_writes(source->descriptor->fd, 0, source->file->stamp.size);
    return rc ? rc : read_served_whole_chunks(&whole, &round->iter, round->chunks, round->n_chunks);
}

static int take_chunk(struct chunk_reader *reader, const struct chunk *chunk, const char *bytes)
{
    const struct chunk_round *round = reader->round;
    chunk_iter_place(&round->iter, chunk->number, &reader->box);
    struct chunk_part part = chunk_part_of(reader, chunk);
    int rc = chunk_deliver(reader, chunk, (struct origin){.memory = bytes});
    struct chunk_fate fate = decoded_chunk_plan(reader, chunk, &part);
    char *own = fate.stays_in_buffer
                    ? spares_fit(reader->decoder.spares, &reader->decoded, round->chunk_bytes)
                    : NULL;
    fate.stays_in_buffer = own;
    decoded_chunk_keep(reader, chunk, &fate, own ? memcpy(own, bytes, round->chunk_bytes) : bytes);
    return rc;
}

static int run_round(struct chunk_round *round, struct chunk_reader *reader)
{
    size_t n_missed = 0;
    int rc = H5C_OK;
    round->n_selected = round->n_chunks;
    decoded_chunks_begin_round(round);
    for (size_t i = 0; rc == H5C_OK && i < round->n_chunks; i++) {
        struct chunk *chunk = &round->chunks[i];
        chunk->address = (struct chunk_address){0};
        chunk_iter_place(&round->iter, chunk->number, &reader->box);
        struct chunk_part part = chunk_part_of(reader, chunk);
        if (!decoded_chunk_deliver(reader, chunk, &part, &rc))
            round->chunks[n_missed++] = *chunk;
    }
    round->n_chunks = n_missed;
    if (rc || n_missed == 0)
        return rc;
    char *bytes =
        spares_fit(reader->decoder.spares, &reader->stored, n_missed * round->chunk_bytes);
    rc = bytes ? fetch_whole(round, bytes) : FAIL_NO_MEMORY();
    for (size_t i = 0; rc == H5C_OK && i < n_missed; i++)
        rc = take_chunk(reader, &round->chunks[i], bytes + i * round->chunk_bytes);
    /* Elements that were not selected may be the cause, or the chunk's size. */
    return rc == H5C_ERR_TYPE || rc == H5C_ERR_LIMIT ? STATUS_SERVE : rc;
}

static bool all_fit_in(const struct chunk_round *round, uint64_t room)
{
    struct chunk_iter counting = round->iter;
    struct chunk chunk;
    for (uint64_t n_left = room / (round->chunk_bytes + KIB);
         chunk_iter_take(&counting, &chunk, 1);)
        if (n_left-- == 0)
            return false;
    return true;
}

/* Whole chunks are worth their transfer only if all that the reading touches can be kept. */
static bool can_keep_all(struct chunk_round *round)
{
    struct source *source = round->reading->source;
    round->fits_buffers = all_fit_in(round, source->client->buffers.budget);
    if (!round->fits_buffers)
        shared_chunks_begin(&round->shared, source);
    return round->fits_buffers || all_fit_in(round, shared_chunks_limit(&round->shared));
}

static int run_rounds(struct chunk_round *round)
{
    const struct reading *reading = round->reading;
    size_t most = MIN(MIN(divide_up(BYTES_PER_ROUND, round->chunk_bytes), CHUNKS_PER_SERVED_ROUND),
                      reading->selection->n_elements);
    round->chunks = malloc(most * sizeof *round->chunks);
    int rc = round->chunks ? chunk_iter_start(&round->iter, reading->layout, reading->selection)
                           : FAIL_NO_MEMORY();
    if (rc == H5C_OK && !can_keep_all(round))
        rc = STATUS_SERVE;
    if (rc == H5C_OK) {
        struct chunk_reader reader;
        chunk_reader_init(&reader, round);
        while (rc == H5C_OK &&
               (round->n_chunks = chunk_iter_take(&round->iter, round->chunks, most)))
            rc = run_round(round, &reader);
        rc = chunk_reader_finish(&reader, rc);
    }
    chunk_iter_end(&round->iter);
    free(round->chunks);
    return rc;
}

int read_served_chunks(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    if (layout->storage != H5C_CHUNKED || !filters_first_unknown(layout) ||
        reading->flags & H5C_SERVED || layout->type->has_pointers ||
        !layout_is_addressable(layout) || !file_is_settled(reading->source->file))
        return STATUS_SERVE;
    const h5c_datatype *converted = reading_served_type(reading);
    const h5c_datatype *sent = converted ? reading->type : layout->type;
    struct reading receiving = *reading;
    struct chunk_round round = {.reading = &receiving,
                                .form = converted ? 2 * sent->number + sent->big_endian : 0};
    uint64_t n_elements = layout_chunk_bytes(layout) / layout->type->size;
    round.chunk_bytes = n_elements * sent->size;
    if (round.chunk_bytes == 0 || n_elements > LARGEST_CHUNK_BYTES / sent->size ||
        converter_init(&receiving.converter, sent, reading->type, reading->arena, NULL))
        return STATUS_SERVE;
    int rc = run_rounds(&round);
    shared_chunks_end(&round.shared);
    return rc;
}
