/*
 * A form is a datatype as readers see it, together with how libhdf5 lays it out. Elements are
 * always read in their stored type, so that libhdf5 changes no enum, string or padding.
 */
#ifndef WORKER_FORM_H
#define WORKER_FORM_H

#include "proto/model/datatype.h"
#include "server/worker/compat.h"

struct form {
    h5c_datatype type;            /* its base and its members' types belong to forms too */
    size_t stored_size;           /* in libhdf5's memory */
    const size_t *stored_offsets; /* of a compound's members, likewise */
    hid_t stored_number;          /* if `type.number` is set: the integer or float that it is */
    bool is_odd;                  /* some number in it has no standard format */
    bool is_in_heap;              /* libhdf5's memory holds something else than the file does */
};

/* The form lasts as long as `zone`. */
int form_load(hid_t stored, msgpack_zone *zone, const struct form **form);

static inline const struct form *form_of(const h5c_datatype *type)
{
    return CONTAINER_OF(type, const struct form, type);
}

/* Whether the stored bytes are the values. */
static inline bool form_is_plain(const struct form *form)
{
    return !form->is_odd && !form->type.has_pointers;
}

#endif
