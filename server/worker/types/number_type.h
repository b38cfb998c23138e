/* Converts between libhdf5's number types and the standard ones. libhdf5's software routines get
 * some values wrong, so wherever a conversion has one right answer, that answer replaces theirs. */
#pragma once

#include "proto/model/datatype.h"
#include "server/worker/hdf5/compat.h"

bool number_types_init(void);
/* libhdf5's id for a number type. The caller must not close it. */
hid_t number_type_id(const h5c_datatype *type);
/* The smallest standard type that holds the values of an integer or float, or else the largest. */
const h5c_datatype *number_type_nearest(hid_t stored);

/* Converts the `n` numbers that fill `numbers`. libhdf5 handles values that do not fit. */
int number_type_convert(hid_t from, const h5c_datatype *to, size_t n, struct buffer *numbers);
/* Converts in place, with room for either type. An integer that does not fit is an error. */
int number_type_standardize(hid_t from, const h5c_datatype *to, size_t n, void *numbers);
