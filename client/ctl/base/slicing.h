/* The syntax of NumPy's basic indexing. */
#pragma once

#include "h5cclient.h"
#include "proto/util/base.h"

/* All zeros selects everything. */
struct slicing {
    size_t n_subscripts;
    h5c_subscript subscripts[H5C_MAX_RANK + 1];
};

struct slicing_error {
    char text[160];
};

bool slicing_parse(struct bytes text, struct slicing *slicing, struct slicing_error *error);
