/* NumPy's basic indexing: its syntax, and what it means for a shape. Nothing here has effects. */
#ifndef CTL_SLICING_H
#define CTL_SLICING_H

#include "h5ctypes.h"
#include "proto/base.h"

/* A number as it was written. An axis can be longer than int64_t holds. */
struct index {
    bool given, negative;
    uint64_t magnitude; /* saturates at UINT64_MAX */
};

struct subscript {
    bool is_slice; /* if not, `start` is the index, and the result lacks this axis */
    struct index start, stop, step;
    struct bytes text; /* points into what was parsed */
};

/* All zeros selects everything. */
struct slicing {
    int n_subscripts;
    int n_trailing; /* how many of them follow the ellipsis */
    struct subscript subscripts[H5C_MAX_RANK];
};

/* What to read, in ascending order, and how to arrange it afterwards. */
struct slab {
    int rank;
    uint64_t start[H5C_MAX_RANK], count[H5C_MAX_RANK], stride[H5C_MAX_RANK];
    bool reversed[H5C_MAX_RANK], dropped[H5C_MAX_RANK];
};

struct slicing_error {
    char text[160];
};

bool slicing_parse(struct bytes text, struct slicing *slicing, struct slicing_error *error);
bool slicing_resolve(const struct slicing *slicing, int rank, const uint64_t *shape,
                     struct slab *slab, struct slicing_error *error);

#endif
