/*
 * A layout says what a name stands for, and where a dataset's bytes are. It answers
 * QUESTION_DESCRIBE. An attribute is described as a compact dataset, whatever its size.
 */
#pragma once

#include "proto/model/datatype.h"
#include "proto/model/mapping.h"
#include "proto/model/stored_form.h"

#define LAYOUT_MAX_FILTERS 32
/* Datasets with larger chunks than this are served. */
#define DIRECT_CHUNK_MAX_BYTES (2 * GIB - 1)
#define OFFSET_UNWRITTEN UINT64_MAX
#define TOO_MANY_CHUNKS UINT64_MAX
#define LINKS_UNCOUNTED UINT64_MAX
/* A kind that programs never see: the name leads through an external link. */
#define KIND_ELSEWHERE ((h5c_kind)3)

struct layout {
    h5c_kind kind;
    h5c_storage storage;
    int rank;
    bool is_null;         /* no elements and no shape */
    bool never_fills;     /* unwritten elements read as zeros, whatever `fill` is */
    bool raw_edge_chunks; /* chunks that overhang the shape skip every filter */
    uint64_t address;     /* tells the objects of one file apart */

    /* Non-standard number formats appear as the nearest standard ones, and make reads served. */
    const h5c_datatype *type;
    const uint64_t *shape;      /* a virtual dataset's sources may extend it; see `mappings` */
    const uint64_t *max_shape;  /* UINT64_MAX: unlimited */
    const char *served_because; /* NULL if the bytes in the file are exactly as described */
    struct bytes fill;          /* the values of one element of `type`; empty for zeros */
    /* Set if pointers are the only reason to serve the dataset: says how to follow them. */
    const struct stored_form *stored;

    union {
        struct { /* KIND_ELSEWHERE: the link's file, and the whole of the remaining path */
            const char *other_file, *other_name;
        };
        uint64_t n_links;     /* a group */
        uint64_t offset;      /* contiguous: from the start of the file, or OFFSET_UNWRITTEN */
        struct bytes compact; /* compact: the values of every element, unless reads are served */
        const uint64_t *chunk_shape;
        struct { /* external */
            const struct stretch *stretches;
            size_t n_stretches;
            size_t stored_size; /* of an element; differs from the type's only if served */
        };
        struct { /* virtual. Only the axes along which a target is unlimited depend on sources */
            const struct mapping *mappings;
            size_t n_mappings;
        };
    };
    size_t n_filters;
    const h5c_filter *filters; /* in the order in which the writer applied them */
};

void layout_encode(struct buffer *out, const struct layout *layout);

/*
 * Copies a layout into `zone`, and checks it: unless it is served, its sizes and offsets can be
 * multiplied and added without overflow. Returns parser_status.
 */
int layout_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                 struct layout *layout);

/* The layout of the bytes in the file, given a stored form. `fill` keeps its in-memory form. */
static inline struct layout layout_as_stored(const struct layout *layout)
{
    struct layout as_stored = *layout;
    as_stored.type = layout->stored->type;
    as_stored.served_because = NULL;
    return as_stored;
}

/* Sets how many chunks there are along each axis. Returns how many in all, or TOO_MANY_CHUNKS. */
uint64_t chunk_grid(int rank, const uint64_t *shape, const uint64_t *chunk_shape, uint64_t *grid);

static inline uint64_t layout_chunk_grid(const struct layout *layout, uint64_t *grid)
{
    return chunk_grid(layout->rank, layout->shape, layout->chunk_shape, grid);
}

/* The number of elements, or UINT64_MAX if that overflows. */
static inline uint64_t layout_count(const struct layout *layout)
{
    uint64_t count = !layout->is_null;
    return multiply_all(&count, layout->shape, layout->rank) ? count : UINT64_MAX;
}

/* The size of a decoded chunk, or UINT64_MAX if that overflows. */
static inline uint64_t layout_chunk_bytes(const struct layout *layout)
{
    uint64_t bytes = layout->type->size;
    return multiply_all(&bytes, layout->chunk_shape, layout->rank) ? bytes : UINT64_MAX;
}

/* Whether a dataset's sizes are small enough for direct reads. If not, reads are served. */
bool layout_is_addressable(const struct layout *layout);
