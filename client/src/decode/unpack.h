/* Turns values, as defined in proto/model/values.h, into elements with real pointers. */
#pragma once

#include "client/src/base/arena.h"

struct unpacked {
    const char *elements;
    char *allocation; /* the caller frees this, even after a failure */
};

/* What the elements point to goes into the arena. Empty `values` stand for elements of zeros. */
int unpack_values(const h5c_datatype *type, size_t count, struct bytes values, struct arena *arena,
                  struct unpacked *unpacked);
/* Like unpack_values, for values that are "as in libhdf5's memory". */
int unpack_as_in_libhdf5(const h5c_datatype *type, size_t count, struct bytes values,
                         struct arena *arena, struct unpacked *unpacked);
