/* Numbers the elements of a region in row-major order, which is how a mapping pairs them. */
#pragma once

#include "client/src/select/selection.h"
#include "proto/model/mapping.h"

/* The first `length` indices of evenly spaced blocks. With no gaps, stride and block are 1. */
struct pattern {
    uint64_t start, stride, block, length;
};

struct numbering {
    int rank;
    bool is_empty;
    struct box bounds;
    const struct region *blocks; /* NULL for a regular region, which `axes` describe */
    struct pattern axes[H5C_MAX_RANK];
    uint64_t n_elements; /* of `blocks`; set by numbering_index */
    struct numbered_run *spans;
    size_t n_spans;
};

static inline uint64_t pattern_index(const struct pattern *pattern, uint64_t ordinal)
{
    return pattern->start + ordinal / pattern->block * pattern->stride + ordinal % pattern->block;
}

bool pattern_ordinal(const struct pattern *pattern, uint64_t index, uint64_t *ordinal);
/* How many of an endless pattern's indices lie below `end`. */
uint64_t pattern_length_below(const struct pattern *pattern, uint64_t end);

/* The axis along which a region is unlimited, or -1. */
int region_unlimited_axis(const struct region *region);
/* One axis of a regular region. The length is UNLIMITED along an unlimited axis. */
struct pattern region_pattern(const struct region *region, int axis);

/* For a region that is not REGION_ALL. Give an unlimited axis a length with numbering_set_axis. */
void numbering_init(struct numbering *numbering, const struct region *region);
void numbering_init_all(struct numbering *numbering, int rank, const uint64_t *shape);
void numbering_set_axis(struct numbering *numbering, int axis, struct pattern pattern);

/* Prepares for numbering_ordinal and numbering_coordinates, and sets the strides of `bounds`. */
int numbering_index(struct numbering *numbering);
/* False if the element is not in the region. */
bool numbering_ordinal(const struct numbering *numbering, const uint64_t *coordinates,
                       uint64_t *ordinal);
void numbering_coordinates(const struct numbering *numbering, uint64_t ordinal,
                           uint64_t *coordinates);
void numbering_deinit(struct numbering *numbering);

/* The coordinates of the element at `offset` in a box. */
void box_coordinates(const struct box *box, int rank, uint64_t offset, uint64_t *coordinates);
/* The number of elements, or UINT64_MAX on overflow. Blocks need numbering_index first. */
uint64_t numbering_count(const struct numbering *numbering);
