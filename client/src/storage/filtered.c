#include "client/src/storage/filtered.h"

#include <inttypes.h>

#include "client/src/base/parallel.h"
#include "client/src/storage/decoded_chunks.h"

#define LEAST_PIECE_BYTES (256 * KIB)
#define PIECES_PER_THREAD 4
/* Reading a stored byte costs about as much as decoding this many. */
#define STORED_BYTE_COST 1
/* Once its parts have cost this many times the whole chunk, a chunk is decoded whole and kept. */
#define MOST_COST_OF_PARTS 2

static int fetch_stored(struct chunk_reader *reader, const struct chunk *chunk,
                        struct stored_chunk *stored)
{
    const struct reading *reading = reader->round->reading;
    struct chunk_address address = chunk->address;
    if (address.size > reading->source->file->stamp.size && !reading->object->chunks_may_move)
        return FAIL(H5C_ERR_CORRUPT, "it claims to be larger than the file");
    char *bytes = spares_fit(reader->decoder.spares, &reader->stored, address.size);
    *stored = (struct stored_chunk){.layout = reading->layout,
                                    .skipped = address.skipped_filters,
                                    .bytes = {bytes, address.size},
                                    .most = reader->round->chunk_bytes,
                                    .least = chunk_bytes_needed(reader)};
    return bytes ? source_read(reading->source, bytes, address.size, address.offset)
                 : FAIL_NO_MEMORY();
}

/* A span of one chunk, cut between its blocks. */
struct pieces {
    const struct stored_chunk *stored;
    struct span span;
    char *to;
    size_t piece_bytes;
    struct spares *spares;
};

static int decode_pieces(struct tasks *tasks, void *context)
{
    const struct pieces *pieces = context;
    struct span all = pieces->span;
    struct decoder decoder = {.spares = pieces->spares};
    int rc = H5C_OK;
    for (size_t i, end; rc == H5C_OK && tasks_take(tasks, 1, &i, &end);) {
        size_t start = (all.start / pieces->piece_bytes + i) * pieces->piece_bytes;
        struct span piece = {MAX(start, all.start), MIN(start + pieces->piece_bytes, all.end)};
        rc =
            filters_decode(&decoder, pieces->stored, piece, pieces->to + (piece.start - all.start));
    }
    decoder_deinit(&decoder);
    return rc;
}

static int decode(struct chunk_reader *reader, const struct stored_chunk *stored, struct span span,
                  char *to)
{
    const h5c_client *client = reader->round->reading->source->client;
    size_t block_bytes = filters_block_bytes(stored);
    unsigned n_threads =
        block_bytes ? parallel_width(client, filters_time(stored->layout, span_size(span))) : 1;
    if (!to)
        return FAIL_NO_MEMORY();
    if (n_threads == 1)
        return filters_decode(&reader->decoder, stored, span, to);
    size_t wanted = MAX(span_size(span) / n_threads / PIECES_PER_THREAD, LEAST_PIECE_BYTES);
    struct pieces pieces = {stored, span, to, divide_up(wanted, block_bytes) * block_bytes,
                            reader->decoder.spares};
    size_t n = divide_up(span.end, pieces.piece_bytes) - span.start / pieces.piece_bytes;
    return parallel_run(client, n_threads, n, decode_pieces, &pieces);
}

/* What the parts of the chunk have cost this process lately, in decoded bytes. Threads may race. */
static _Atomic uint64_t *cost_of_parts(const struct chunk_reader *reader, const struct chunk *chunk,
                                       uint64_t *tag)
{
    const struct reading *reading = reader->round->reading;
    h5c_client *client = reading->source->client;
    uint64_t which[] = {reading->source->file->stamp.inode, chunk->address.offset};
    uint64_t hash = hash_bytes(which, sizeof which);
    _Atomic uint64_t *entry = &client->costs_of_parts[hash % LENGTH(client->costs_of_parts)];
    *tag = hash & ~(UINT64_MAX >> 24);
    if ((*entry & ~(UINT64_MAX >> 24)) != *tag)
        *entry = *tag;
    return entry;
}

/* Decodes only the blocks that hold the part, unless the whole chunk has proven to be wanted. */
static bool read_blocks(struct chunk_reader *reader, const struct chunk *chunk,
                        const struct chunk_part *part, int *status)
{
    const struct chunk_round *round = reader->round;
    if (part->is_whole || !filters_have_blocks(round->reading->layout) ||
        span_size(part->span) > round->chunk_bytes / 2)
        return false;
    uint64_t tag;
    _Atomic uint64_t *cost = cost_of_parts(reader, chunk, &tag);
    if (*cost - tag >= MOST_COST_OF_PARTS * round->chunk_bytes &&
        file_is_settled(round->reading->source->file)) {
        *cost = tag;
        if (round->fits_buffers || round->shared.descriptor)
            return false;
    }
    struct stored_chunk stored;
    if ((*status = fetch_stored(reader, chunk, &stored)))
        return true;
    size_t block_bytes = filters_block_bytes(&stored);
    *cost += STORED_BYTE_COST * stored.bytes.size +
             (block_bytes ? span_size(part->span) + block_bytes : round->chunk_bytes);
    *status = decode(reader, &stored, part->span, chunk_part_room(reader, part));
    if (*status == H5C_OK)
        *status = chunk_deliver_part(reader, chunk, part);
    return true;
}

/* `part` is NULL for a chunk that is decoded ahead. */
static int read_whole(struct chunk_reader *reader, const struct chunk *chunk,
                      const struct chunk_part *part)
{
    const struct source *source = reader->round->reading->source;
    struct chunk_fate fate = decoded_chunk_plan(reader, chunk, part);
    if ((fate.is_admitted || fate.stays_in_buffer) && file_is_settled(source->file))
        flush_mapped_writes(source->descriptor->fd, chunk->address.offset, chunk->address.size);
    struct stored_chunk stored;
    int rc = fetch_stored(reader, chunk, &stored);
    if (rc)
        return rc;
    /* The program's other threads may write to the result, which must not reach other readers. */
    bool is_in_place = part && part->in_result && part->is_whole && !fate.is_admitted;
    struct chunk_part whole = {.span = {0, is_in_place ? stored.least : stored.most},
                               .in_result = is_in_place ? part->in_result : NULL};
    char *room = chunk_part_room(reader, &whole);
    rc = decode(reader, &stored, whole.span, room);
    if (rc == H5C_OK && part)
        rc = chunk_deliver_part(reader, chunk, &whole);
    if (rc == H5C_OK)
        decoded_chunk_keep(reader, chunk, &fate, room);
    return rc;
}

int read_filtered_chunk(struct chunk_reader *reader, const struct chunk *chunk)
{
    struct chunk_part part = chunk_part_of(reader, chunk);
    int rc;
    if (decoded_chunk_deliver(reader, chunk, &part, &rc))
        return rc;
    if (reader->round->only_checks_edges || !read_blocks(reader, chunk, &part, &rc))
        rc = read_whole(reader, chunk, &part);
    if (rc == H5C_ERR_CORRUPT)
        set_cause("chunk %" PRIu64 " is damaged: %s", chunk->number, thread_cause()->text);
    return rc;
}

void decode_chunk_ahead(struct chunk_reader *reader, const struct chunk *chunk)
{
    if (!decoded_chunk_exists(reader->round, chunk))
        read_whole(reader, chunk, NULL);
}
