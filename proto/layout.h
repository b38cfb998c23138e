/* A layout says what a dataset is, and where its bytes are. It answers QUESTION_DESCRIBE. */
#ifndef PROTO_LAYOUT_H
#define PROTO_LAYOUT_H

#include "proto/datatype.h"

#define LAYOUT_MAX_FILTERS 32
/* Datasets with larger chunks are served. */
#define DIRECT_CHUNK_MAX_BYTES (2 * GIB - 1)
#define OFFSET_UNWRITTEN UINT64_MAX

struct layout {
    const h5c_datatype *type; /* of the stored bytes, or the nearest one if the dataset is served */
    bool is_null;             /* no elements and no shape */
    int rank;
    const uint64_t *shape;
    const uint64_t *max_shape; /* UINT64_MAX: unlimited */
    h5c_storage storage;
    const char *served_because; /* NULL if the bytes are exactly as described */
    struct bytes fill;          /* one element as stored; empty for zeros */

    uint64_t offset;      /* contiguous: from the start of the file, or OFFSET_UNWRITTEN */
    struct bytes compact; /* compact: every element as stored, unless the dataset is served */

    const uint64_t *chunk_shape;
    bool raw_edge_chunks; /* chunks that overhang the shape skip every filter */
    size_t n_filters;
    const h5c_filter *filters; /* in the order in which the writer applied them */
};

void layout_write(struct writer *writer, const struct layout *layout);

/*
 * Copies a layout into `zone`, and checks it: unless it is served, its sizes and offsets can be
 * multiplied and added without overflow. Returns parser_status.
 */
int layout_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                 struct layout *layout);

/* Whether its sizes are small enough for direct reads. A worker must serve it if they are not. */
bool layout_is_addressable(const struct layout *layout);

#endif
