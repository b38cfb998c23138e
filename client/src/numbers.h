/*
 * Conversions between number types that are sure to equal libhdf5's. It uses the processor for
 * native types and routines of its own for the others, and the two differ on rounding, NaN and the
 * ends of a range. A value that could show the difference is reported as doubtful.
 */
#ifndef CLIENT_NUMBERS_H
#define CLIENT_NUMBERS_H

#include "h5ctypes.h"

/* Converts packed native numbers. `exact_only` is for those that libhdf5 converts in software. */
typedef bool number_conversion(void *to, const void *from, size_t count, bool exact_only);

/* NULL if the pair is left to libhdf5. */
number_conversion *numbers_conversion(h5c_type from, h5c_type to);

/* Reverses the bytes of each of `count` units. The buffers do not overlap. */
void numbers_swap(void *to, const void *from, size_t count, size_t unit);

#endif
