/* Reads integers and floats of any format from their bits, without libhdf5's conversions. */
#ifndef WORKER_NUMBER_FORMAT_H
#define WORKER_NUMBER_FORMAT_H

#include <stdbool.h>

#include "server/worker/compat.h"

/* Positions and widths are in bits. */
struct number_format {
    size_t size;
    H5T_order_t order;
    bool is_float, is_signed, implies_one;
    size_t digits_at, n_digits; /* all of an integer, or a float's mantissa */
    size_t sign_at, exponent_at, exponent_bits;
    int64_t bias;
};

/* False for a format that is too wide, or makes no sense. */
bool number_format_init(struct number_format *format, hid_t type);
/* False for a NaN, and for a value that no long double equals. */
bool number_format_decode(const struct number_format *format, const char *bytes,
                          long double *value);

#endif
