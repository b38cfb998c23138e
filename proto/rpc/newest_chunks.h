/*
 * What comes unasked with the layout of a dataset under a SWMR writer, so that a read of its newest
 * frame takes one message: where its last chunks are, and all the blocks of the file that this and
 * the layout were learnt from. While those read the same, asking again would give the same.
 */
#pragma once

#include "proto/model/logged_block.h"
#include "proto/rpc/question.h"

#define NEWEST_MAX_CHUNKS 32
#define NEWEST_MAX_BLOCKS 64
#define NEWEST_MAX_BLOCK_BYTES (64 * KIB)

struct newest_chunks {
    uint64_t first; /* the number of the first of them */
    size_t n_chunks, n_blocks;
    struct chunk_address addresses[NEWEST_MAX_CHUNKS]; /* as on the wire */
    struct logged_block blocks[NEWEST_MAX_BLOCKS];
};

void newest_chunks_encode(struct buffer *out, const struct newest_chunks *newest);
/* False if it is malformed, or memory ran out. */
bool newest_chunks_parse(struct bytes body, struct newest_chunks *newest);
