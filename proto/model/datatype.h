/* Element types, and their form on the wire. */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

#define DATATYPE_MAX_DEPTH 32

static inline bool is_number_type(h5c_type type)
{
    return type >= H5C_INT8 && type <= H5C_LONG_DOUBLE;
}

/* The description of a number type. It is static. */
const h5c_datatype *datatype_number(h5c_type type, bool big_endian);
/* The integer or float type with these properties, or H5C_STORED. */
h5c_type datatype_find_number(h5c_class type_class, size_t size, bool is_signed);

/* Whether it is, or contains, a reference. */
bool datatype_has_references(const h5c_datatype *type);

void datatype_encode(struct buffer *out, const h5c_datatype *type);
/* Checks that its parts fit together. NULL if the message has failed. */
const h5c_datatype *datatype_decode(struct cursor *in, msgpack_zone *zone);
