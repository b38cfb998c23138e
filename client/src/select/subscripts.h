/* Applies NumPy-style subscripts to a shape. */
#pragma once

#include "client/src/select/selection.h"
#include "h5cclient.h"

/* The axes to reverse or drop once the elements have been read in ascending order, as bit masks. */
struct arrangement {
    uint32_t reversed, dropped;
};

/* Sets one subscript for each axis, of any kind but H5C_ELLIPSIS. */
int subscripts_by_axis(const h5c_request *request, int rank, const h5c_subscript **by_axis);
/* Counts a negative index from the end. */
int subscript_index(int64_t given, int axis, uint64_t length, uint64_t *index);
/* For an index or a slice: sets the run's start, step and count. */
int subscript_run(const h5c_subscript *subscript, int axis, uint64_t length, struct run *run,
                  struct arrangement *arrangement);
/* Rearranges the result's shape, and its elements too if it has them. */
void arrangement_apply(struct arrangement arrangement, h5c_request *request, bool has_elements);
