/*
 * Types as the program's libhdf5 has them. Elements come from h5cached as they are stored, and the
 * program's libhdf5 converts them, so that its rules and any registered conversions apply.
 */
#pragma once

#include "client/vol/state/cached_objects.h"

/* A hidden id that lasts until the next call, or a negative one if this libhdf5 lacks the type. */
hid_t stored_type(struct bytes encoded);
/* Call once libhdf5 has closed all its ids. */
void stored_types_forget(void);
/* Gives a new id of the type, which the program owns. */
fallback datatype_of(struct bytes encoded, hid_t *type);

struct type_conversion {
    hid_t from, to, transfer;
    size_t from_size, to_size, room; /* `room` is the larger of the two sizes */
    bool is_copy;
    bool needs_background; /* the buffer's old contents fill the members that the file lacks */
};

fallback conversion_plan(struct bytes encoded, const h5c_datatype *stored, hid_t wanted,
                         hid_t transfer, struct type_conversion *conversion);
/* Converts in place. Both buffers have `room` bytes for each element. */
fallback conversion_run(const struct type_conversion *conversion, size_t n, void *elements,
                        void *background);
