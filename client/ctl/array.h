/* What was read, in the shape in which it is shown. */
#ifndef CTL_ARRAY_H
#define CTL_ARRAY_H

#include "h5cclient.h"
#include "proto/util/base.h"

struct array {
    const h5c_datatype *type;
    bool is_null; /* no shape and no elements */
    int rank;
    uint64_t shape[H5C_MAX_RANK];
    struct bytes elements; /* in row-major order */
};

/* The flags with which an array is read. */
#define ARRAY_READ_FLAGS (H5C_ZERO_PADDED | H5C_PACKED)

/* The array borrows the result's memory. */
static inline struct array array_from_result(const h5c_request *result)
{
    struct array array = {.type = result->datatype,
                          .is_null = result->is_null,
                          .rank = result->result_rank,
                          .elements = {result->buffer, result->size}};
    for (int axis = 0; axis < array.rank; axis++)
        array.shape[axis] = result->result_shape[axis];
    return array;
}

#endif
