/*
 * Where decoded chunks are kept. They go to the node's chunk cache if that pays and it admits them.
 * One that it does not take, and that this process is about to need again, stays in the buffer
 * that it was decoded into. Those buffers are bounded by `chunk_cache_bytes`.
 */
#pragma once

#include "client/src/storage/chunk_round.h"

/* Turns to the chunk cache, unless the buffers have all of the round's chunks. */
void decoded_chunks_begin_round(struct chunk_round *round);
/* Sets `is_scan` for a round that was missed. `n_in_order` is from decode_ahead_note. */
void decoded_chunks_judge_scan(struct chunk_round *round, uint64_t n_in_order);
/* Whether reading this chunk would decode nothing, as far as can be told without asking. */
bool decoded_chunk_exists(const struct chunk_round *round, const struct chunk *chunk);
/* Delivers the part of the current chunk and sets `*status`, or returns false for a miss. */
bool decoded_chunk_deliver(struct chunk_reader *reader, const struct chunk *chunk,
                           const struct chunk_part *part, int *status);

/* What is to become of a chunk that was missed. */
struct chunk_fate {
    struct chunk_key key;
    bool is_admitted, stays_in_buffer;
};

/* `part` is NULL for a chunk that is decoded ahead. */
struct chunk_fate decoded_chunk_plan(const struct chunk_reader *reader, const struct chunk *chunk,
                                     const struct chunk_part *part);
/* Keeps the current chunk. If it is to stay in a buffer, `bytes` must be the reader's `decoded`. */
void decoded_chunk_keep(struct chunk_reader *reader, const struct chunk *chunk,
                        const struct chunk_fate *fate, const char *bytes);
