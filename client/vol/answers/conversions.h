/*
 * Types as the program's libhdf5 has them. Elements come from h5cached as they are stored, and that
 * libhdf5 converts them, so that each rule and each conversion that was registered is its own.
 */
#pragma once

#include "client/vol/state/cached_objects.h"

/* A hidden id that lasts until the next call, or a negative one if this libhdf5 lacks the type. */
hid_t stored_type(struct bytes encoded);
/* libhdf5 has closed all its ids. */
void stored_types_forget(void);
/* A new id, for the program. */
fallback datatype_of(struct bytes encoded, hid_t *type);

struct type_conversion {
    hid_t from, to, transfer;
    size_t from_size, to_size, room; /* the last is the larger */
    bool is_copy;
    bool needs_background; /* what the buffer held, for the members that the file lacks */
};

fallback conversion_plan(struct bytes encoded, const h5c_datatype *stored, hid_t wanted,
                         hid_t transfer, struct type_conversion *conversion);
/* In place. Both buffers have `room` for each element. */
fallback conversion_run(const struct type_conversion *conversion, size_t n, void *elements,
                        void *background);
