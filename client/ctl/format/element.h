/* What the bytes of an element mean. They are in the machine's order, and need not be aligned. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* What was read, in the shape in which it is shown. */
struct array {
    const h5c_datatype *type;
    bool is_null; /* no shape and no elements */
    int rank;
    uint64_t shape[H5C_MAX_RANK];
    struct bytes elements; /* in row-major order */
};

/* The flags with which an array is read. */
#define ARRAY_READ_FLAGS (H5C_ZERO_PADDED | H5C_PACKED)

/* The array borrows the result's memory. */
static inline struct array array_from_result(const h5c_request *result)
{
    struct array array = {.type = result->datatype,
                          .is_null = result->is_null,
                          .rank = result->result_rank,
                          .elements = {result->buffer, result->size}};
    memcpy(array.shape, result->result_shape, sizeof array.shape);
    return array;
}

static inline bool is_number(const h5c_datatype *type)
{
    return type->type_class == H5C_CLASS_INTEGER || type->type_class == H5C_CLASS_FLOAT;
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
/* Of a reference, or a variable-length string. */
const void *element_pointer(const char *element);

struct number_text {
    char text[56];
};

/* A float gets the fewest digits that read back as the same value of its type. */
struct number_text number_format(const h5c_datatype *type, const void *element);
