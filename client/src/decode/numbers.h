/*
 * Conversions between number types. A value that fits its target has one right answer (see
 * proto/model/exact.h). Any other must become what libhdf5 makes of it. libhdf5 converts native
 * types in hardware and others in software, and the two differ on rounding, NaN and the ends of a
 * range. A conversion returns false if a value could show that difference.
 */
#pragma once

#include "h5ctypes.h"

/* Converts packed native numbers. Set `exact_only` where libhdf5 would convert in software. */
typedef bool number_conversion(void *to, const void *from, size_t count, bool exact_only);

/* The vectorized conversion, or NULL if the pair of types has none. */
number_conversion *numbers_conversion(h5c_type from, h5c_type to);

/* Converts any pair of types, ignoring their byte order. False if a value does not fit exactly. */
bool numbers_convert_exactly(const h5c_datatype *to_type, char *to, const h5c_datatype *from_type,
                             const char *from, size_t count);

/* Reverses the bytes of each of `count` units. The buffers do not overlap. */
void numbers_swap(void *to, const void *from, size_t count, size_t unit);
