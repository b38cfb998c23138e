/* Where a dataset keeps its data in other files. Their names are as the file spells them. */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

#define UNLIMITED UINT64_MAX

/* One piece of external storage. The dataset's bytes are its stretches, end to end. */
struct stretch {
    const char *file;
    uint64_t offset, size; /* the size may be UNLIMITED */
};

enum region_kind {
    REGION_ALL,     /* only for a source: its whole dataset, whatever shape that has */
    REGION_REGULAR, /* start, stride, count and block, for each axis in turn */
    REGION_BLOCKS,  /* disjoint blocks, maybe none: the first corner of each, then the last */
};

/* In a regular region, the count or the block of one axis may be UNLIMITED. */
struct region {
    enum region_kind kind;
    int rank;
    size_t n_numbers;
    const uint64_t *numbers;
};

/* One mapping of a virtual dataset. Source and target elements pair up in row-major order. In the
 * names, %b is a block's number and %% is %. */
struct mapping {
    const char *file, *dataset; /* "." is the virtual dataset's own file */
    struct region target, source;
};

void mapping_encode(struct buffer *out, const struct mapping *mapping);
/* Checks that the target has this rank, and that no index of either region overflows. */
void mapping_decode(struct cursor *in, msgpack_zone *zone, int rank, struct mapping *mapping);
