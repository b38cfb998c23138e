/* Undoes a chunk's filters. */
#ifndef CLIENT_FILTERS_H
#define CLIENT_FILTERS_H

#include "proto/layout.h"

/* One thread's working memory. All zeros is ready to use. */
struct decoder {
    struct writer buffers[2];
    struct libdeflate_decompressor *inflater;
};

void decoder_deinit(struct decoder *decoder);

/* The first of the layout's filters that only libhdf5 can undo, or NULL. */
const h5c_filter *filters_first_unknown(const struct layout *layout);
/* The most that `size` bytes can have grown to after any filters. */
size_t filters_size_bound(size_t size);
/*
 * Decodes a chunk into exactly `size` bytes at `chunk`, leaving out the filters whose bits are set
 * in `skipped`.
 */
int filters_decode(struct decoder *decoder, const struct layout *layout, uint32_t skipped,
                   struct bytes stored, char *chunk, size_t size);

#endif
