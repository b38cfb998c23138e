/* What was read, in the shape in which it is shown. */
#ifndef CTL_ARRAY_H
#define CTL_ARRAY_H

#include "client/ctl/slicing.h"
#include "h5cclient.h"

struct array {
    const h5c_datatype *type;
    bool is_null; /* no shape and no elements */
    int rank;
    uint64_t shape[H5C_MAX_RANK];
    struct bytes elements; /* in row-major order */
};

/* The flags with which an array is read. */
#define ARRAY_READ_FLAGS (H5C_ZERO_PADDED | H5C_PACKED)

/* Reverses and drops the axes that `slab` marks. The array borrows the result's memory. */
struct array array_from_result(h5c_request *result, const struct slab *slab);

#endif
