/*
 * Conversions between number types. A value that fits its target has one right answer (see
 * proto/model/exact.h). Any other must become what libhdf5 makes of it. That uses the processor for
 * native types and routines of its own for the others, and the two differ on rounding, NaN and the
 * ends of a range. A value that could show the difference is reported as doubtful.
 */
#pragma once

#include "h5ctypes.h"

/* Converts packed native numbers. `exact_only` is for those that libhdf5 converts in software. */
typedef bool number_conversion(void *to, const void *from, size_t count, bool exact_only);

/* The vectorized one, or NULL if the pair has none. */
number_conversion *numbers_conversion(h5c_type from, h5c_type to);

/* For any pair, in the machine's byte order whatever the types say. False if one does not fit. */
bool numbers_convert_exactly(const h5c_datatype *to_type, char *to, const h5c_datatype *from_type,
                             const char *from, size_t count);

/* Reverses the bytes of each of `count` units. The buffers do not overlap. */
void numbers_swap(void *to, const void *from, size_t count, size_t unit);
