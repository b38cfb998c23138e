/* Undoes a chunk's filters. */
#pragma once

#include "client/src/base/spares.h"
#include "proto/model/layout.h"

/* One thread's working memory. All zeros is ready to use. */
struct decoder {
    struct spares *spares;    /* where its buffers come from and go to, or NULL */
    struct buffer buffers[2]; /* between one filter and the next */
    struct buffer block;      /* inside one filter */
    struct libdeflate_decompressor *inflater;
    struct ZSTD_DCtx_s *zstd;
};

void decoder_deinit(struct decoder *decoder);

/* The bytes of a decoded chunk from `start` up to `end`. */
struct span {
    size_t start, end;
};

static inline size_t span_size(struct span span)
{
    return span.end - span.start;
}

/* A chunk as it is in the file. */
struct stored_chunk {
    const struct layout *layout;
    uint32_t skipped; /* a bit for each filter that the writer left out */
    struct bytes bytes;
    size_t least, most; /* what it may decode to */
};

/* The first of the layout's filters that only libhdf5 can undo, or NULL. */
const h5c_filter *filters_first_unknown(const struct layout *layout);
/* Whether decoding takes several times as long as copying the result would. */
bool filters_are_slow(const struct layout *layout);
/* Roughly how many nanoseconds it takes to decode so many bytes. */
uint64_t filters_time(const struct layout *layout, uint64_t bytes);
/* Whether its chunks are made of blocks that can each be decoded alone. */
bool filters_have_blocks(const struct layout *layout);
/* The decoded size of those blocks, or 0 if this chunk can only be decoded whole. */
size_t filters_block_bytes(const struct stored_chunk *stored);

/*
 * Puts the span's bytes at `to`. The span starts before the chunk's `least`, and ends by its
 * `most`. Damage outside the span may go unnoticed. May return STATUS_SERVE.
 */
int filters_decode(struct decoder *decoder, const struct stored_chunk *stored, struct span span,
                   char *to);
