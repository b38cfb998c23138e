/* Element types, and their form on the wire. */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

#define DATATYPE_MAX_DEPTH 32

static inline bool is_number_type(h5c_type type)
{
    return type >= H5C_INT8 && type <= H5C_LONG_DOUBLE;
}

/* Returns the static description of a number type. */
const h5c_datatype *datatype_number(h5c_type type, bool big_endian);

/* Whether `type` is, or contains, a reference. */
bool datatype_has_references(const h5c_datatype *type);

/* Orders h5c_member structs by offset, for qsort. */
int compare_member_offsets(const void *left, const void *right);

void datatype_encode(struct buffer *out, const h5c_datatype *type);
/* Checks that sizes and offsets are consistent. Returns NULL if decoding fails. */
const h5c_datatype *datatype_decode(struct cursor *in, msgpack_zone *zone);
