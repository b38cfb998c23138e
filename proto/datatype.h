/* Element types, and their form on the wire. */
#ifndef PROTO_DATATYPE_H
#define PROTO_DATATYPE_H

#include "h5ctypes.h"
#include "proto/wire.h"

static inline bool is_number_type(h5c_type type)
{
    return type >= H5C_INT8 && type <= H5C_LONG_DOUBLE;
}

/* The description of a number type. It is static. */
const h5c_datatype *datatype_number(h5c_type type, bool big_endian);

void datatype_write(struct writer *writer, const h5c_datatype *type);
/* NULL if the message has failed. */
const h5c_datatype *datatype_read(struct reader *reader);

#endif
