#include "server/worker/number_format.h"

#include <math.h>

#define MOST_EXPONENT_BITS 30

typedef unsigned __int128 bits;

static bool lies_inside(const struct number_format *format, size_t at, size_t width)
{
    return width > 0 && width <= 8 * format->size && at <= 8 * format->size - width;
}

static bool init_float(struct number_format *format, hid_t type)
{
    H5T_norm_t norm = H5Tget_norm(type);
    format->implies_one = norm == H5T_NORM_IMPLIED;
    format->bias = (uint32_t)H5Tget_ebias(type);
    return (format->implies_one || norm == H5T_NORM_NONE) &&
           H5Tget_fields(type, &format->sign_at, &format->exponent_at, &format->exponent_bits,
                         &format->digits_at, &format->n_digits) >= 0 &&
           lies_inside(format, format->sign_at, 1) &&
           lies_inside(format, format->exponent_at, format->exponent_bits) &&
           format->exponent_bits <= MOST_EXPONENT_BITS && format->n_digits < 8 * format->size &&
           format->bias >> MOST_EXPONENT_BITS == 0;
}

bool number_format_init(struct number_format *format, hid_t type)
{
    *format = (struct number_format){.size = H5Tget_size(type),
                                     .order = H5Tget_order(type),
                                     .is_float = H5Tget_class(type) == H5T_FLOAT,
                                     .digits_at = (size_t)H5Tget_offset(type),
                                     .n_digits = H5Tget_precision(type)};
    format->is_signed = format->is_float || H5Tget_sign(type) == H5T_SGN_2;
    return format->size <= sizeof(bits) &&
           (format->order != H5T_ORDER_VAX || format->size % 2 == 0) &&
           (!format->is_float || init_float(format, type)) &&
           lies_inside(format, format->digits_at, format->n_digits);
}

static bits load(const struct number_format *format, const char *bytes)
{
    bits all = 0;
    for (size_t i = 0; i < format->size; i++) {
        size_t at = format->order == H5T_ORDER_BE    ? i
                    : format->order == H5T_ORDER_VAX ? i ^ 1
                                                     : format->size - 1 - i;
        all = all << 8 | (unsigned char)bytes[at];
    }
    return all;
}

static bits field(bits all, size_t at, size_t width)
{
    bits mask = width < 8 * sizeof all ? ((bits)1 << width) - 1 : ~(bits)0;
    return all >> at & mask;
}

/* Sets `value` to digits * 2^exponent, and tells whether that was exact. */
static bool scale(bits digits, int exponent, long double *value)
{
    long double whole = digits >> 64 ? (long double)digits : (long double)(uint64_t)digits;
    *value = ldexpl(whole, exponent);
    return (!(digits >> 64) || (whole < 0x1p128L && (bits)whole == digits)) &&
           ldexpl(*value, -exponent) == whole;
}

static bool decode_magnitude(const struct number_format *format, bits all, long double *value)
{
    bits digits = field(all, format->digits_at, format->n_digits);
    int64_t exponent = (int64_t)field(all, format->exponent_at, format->exponent_bits);
    size_t n_fraction_bits = format->n_digits - !format->implies_one;
    if (exponent == (INT64_C(1) << format->exponent_bits) - 1) {
        *value = INFINITY;
        return field(digits, 0, n_fraction_bits) == 0;
    }
    if (exponent == 0)
        exponent = 1; /* a subnormal */
    else if (format->implies_one)
        digits |= (bits)1 << n_fraction_bits;
    return scale(digits, (int)(exponent - format->bias - (int64_t)n_fraction_bits), value);
}

bool number_format_decode(const struct number_format *format, const char *bytes, long double *value)
{
    bits all = load(format, bytes);
    bool is_exact, is_negative;
    if (format->is_float) {
        is_negative = field(all, format->sign_at, 1);
        is_exact = decode_magnitude(format, all, value);
    } else {
        bits digits = field(all, format->digits_at, format->n_digits);
        is_negative = format->is_signed && digits != field(digits, 0, format->n_digits - 1);
        is_exact = scale(is_negative ? field(-digits, 0, format->n_digits) : digits, 0, value);
    }
    *value = is_negative ? -*value : *value;
    return is_exact;
}
