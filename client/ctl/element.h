/* What the bytes of one element mean. They are in the machine's order, and need not be aligned. */
#ifndef CTL_ELEMENT_H
#define CTL_ELEMENT_H

#include <string.h>

#include "h5ctypes.h"
#include "proto/util/base.h"

static inline bool is_number(const h5c_datatype *type)
{
    return type->type_class == H5C_CLASS_INTEGER || type->type_class == H5C_CLASS_FLOAT;
}

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

/* The type of both parts of a complex number, be it HDF5's or h5py's. NULL for other types. */
const h5c_datatype *complex_part(const h5c_datatype *type);
/* h5py's enum of FALSE and TRUE. */
bool is_boolean(const h5c_datatype *type);

/* Of an integer, bitfield or enum. A signed one is extended to 64 bits. */
uint64_t element_bits(const h5c_datatype *type, const char *element);
bool element_is_negative(const h5c_datatype *type, const char *element);
long double element_float(const h5c_datatype *type, const char *element);
/* NULL if the enum has no name for it. */
const char *element_name(const h5c_datatype *type, const char *element);
/* Of a string of either kind, which was read with H5C_ZERO_PADDED. */
struct bytes element_text(const h5c_datatype *type, const char *element);
h5c_sequence element_sequence(const char *element);
const h5c_reference *element_reference(const char *element);

#endif
