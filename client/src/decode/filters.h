/* Undoes a chunk's filters. */
#pragma once

#include "proto/model/layout.h"

/* One thread's working memory. All zeros is ready to use. */
struct decoder {
    struct buffer buffers[2]; /* between one filter and the next */
    struct buffer block;      /* inside one filter */
    struct libdeflate_decompressor *inflater;
    struct ZSTD_DCtx_s *zstd;
};

void decoder_deinit(struct decoder *decoder);

/* The first of the layout's filters that only libhdf5 can undo, or NULL. */
const h5c_filter *filters_first_unknown(const struct layout *layout);
/* Decodes a chunk into the `size` bytes at `chunk`, and fails if fewer than `needed` result. Leaves
 * out the filters whose bits are set in `skipped`. May return STATUS_SERVE. */
int filters_decode(struct decoder *decoder, const struct layout *layout, uint32_t skipped,
                   struct bytes stored, char *chunk, size_t size, size_t needed);
