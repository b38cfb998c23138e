/*
 * The addresses of a dataset's last chunks under a SWMR writer. They come in the catalog of the
 * reply to the dataset's Describe, so that a read of its newest frame takes one message. With them
 * come hashes of all the blocks that libhdf5 read: while those blocks are unchanged, asking again
 * would give the same addresses.
 */
#pragma once

#include "proto/model/logged_block.h"
#include "proto/rpc/question.h"

#define NEWEST_CHUNKS_KEY ((struct bytes){"", 0}) /* in the catalog, in place of a question */
#define NEWEST_MAX_CHUNKS 32
#define NEWEST_MAX_BLOCKS 64
#define NEWEST_MAX_BLOCK_BYTES (64 * KIB)

struct newest_chunks {
    uint64_t first; /* the number of the first chunk */
    size_t n_chunks, n_blocks;
    struct chunk_address addresses[NEWEST_MAX_CHUNKS]; /* as on the wire */
    struct logged_block blocks[NEWEST_MAX_BLOCKS];
};

void newest_chunks_encode(struct buffer *out, const struct newest_chunks *newest);
/* False if the body is malformed, or memory ran out. */
bool newest_chunks_parse(struct bytes body, struct newest_chunks *newest);
