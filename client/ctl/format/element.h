/* Interprets the bytes of an element. They are in native order, and need not be aligned. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* The flags with which an array must be read before it is shown or saved. */
#define ARRAY_READ_FLAGS (H5C_ZERO_PADDED | H5C_PACKED)

/* The type of both parts of a complex number, HDF5's or h5py's. NULL for other types. */
const h5c_datatype *complex_part(const h5c_datatype *type);
/* Whether `type` is h5py's enum of FALSE and TRUE. */
bool is_boolean(const h5c_datatype *type);

/* The value of an integer, bitfield or enum, sign-extended to 64 bits if it is signed. */
uint64_t element_bits(const h5c_datatype *type, const char *element);
bool element_is_negative(const h5c_datatype *type, const char *element);
long double element_float(const h5c_datatype *type, const char *element);
/* NULL if the enum has no name for the element's value. */
const char *element_name(const h5c_datatype *type, const char *element);
/* The text of a fixed or variable string, which was read with H5C_ZERO_PADDED. */
struct bytes element_text(const h5c_datatype *type, const char *element);
h5c_sequence element_sequence(const char *element);
/* The pointer that a reference or a variable-length string holds. */
const void *element_pointer(const char *element);

struct number_text {
    char text[56];
};

/* A float gets the fewest digits that read back as the same value of its type. */
struct number_text number_format(const h5c_datatype *type, const void *element);
