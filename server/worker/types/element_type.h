/*
 * An element type is a datatype as readers see it, together with how libhdf5 lays it out. Elements
 * are always read in their stored type, so that libhdf5 changes no enum, string or padding.
 */
#pragma once

#include "proto/model/datatype.h"
#include "server/worker/hdf5/compat.h"

struct element_type {
    h5c_datatype type;            /* its base and its members' types lie in such structs too */
    size_t stored_size;           /* in libhdf5's memory */
    const size_t *stored_offsets; /* of a compound's members, in libhdf5's memory */
    hid_t stored_number;          /* if `type.number` is set: libhdf5's integer or float type */
    bool is_odd;                  /* contains a number with a non-standard format */
    bool is_in_heap;              /* contains variable-length data or an H5R_ref_t */
};

/* The result lasts as long as `zone`. */
int element_type_load(hid_t stored, msgpack_zone *zone, const struct element_type **element);

static inline const struct element_type *element_of(const h5c_datatype *type)
{
    return CONTAINER_OF(type, const struct element_type, type);
}

/* Whether elements can go on the wire as they are stored. */
static inline bool element_is_plain(const struct element_type *element)
{
    return !element->is_odd && !element->type.has_pointers;
}
