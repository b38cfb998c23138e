#include "client/ctl/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HALF_MANTISSA_BITS 11
#define HALF_MIN_EXPONENT (-13)

struct float_format {
    long double smallest_normal, epsilon;
    int safe_digits; /* any decimal this short survives a trip through a normal number */
    long double (*parse)(const char *text);
};

static long double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    double magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                       : exponent == 0  ? ldexp(fraction, -24)
                                        : ldexp(fraction | 0x400, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static long double parse_half(const char *text)
{
    double value = strtod(text, NULL);
    int exponent;
    frexp(value, &exponent);
    exponent = exponent < HALF_MIN_EXPONENT ? HALF_MIN_EXPONENT : exponent;
    /* Adding this leaves no room for the bits that a half lacks, and so rounds them off. */
    double shifter = ldexp(1.5, exponent + DBL_MANT_DIG - 1 - HALF_MANTISSA_BITS);
    return (value + shifter) - shifter;
}

static long double parse_float(const char *text)
{
    return strtof(text, NULL);
}

static long double parse_double(const char *text)
{
    return strtod(text, NULL);
}

static long double parse_long_double(const char *text)
{
    return strtold(text, NULL);
}

static const struct float_format float_formats[] = {
    [H5C_FLOAT16] = {0x1p-14, 0x1p-10, 3, parse_half},
    [H5C_FLOAT32] = {FLT_MIN, FLT_EPSILON, FLT_DIG, parse_float},
    [H5C_FLOAT64] = {DBL_MIN, DBL_EPSILON, DBL_DIG, parse_double},
    [H5C_LONG_DOUBLE] = {LDBL_MIN, LDBL_EPSILON, LDBL_DIG, parse_long_double},
};

static void write_shortest(long double value, const struct float_format *format,
                           struct number_text *out)
{
    /* More decimals round to a power of two from above than from below, so aim above it too. */
    bool lopsided = fabsl(frexpl(value, &(int){0})) == 0.5L;
    const long double aims[] = {value, value + value * format->epsilon / 8};
    int digits = fabsl(value) < format->smallest_normal ? 1 : format->safe_digits;
    for (; digits <= LDBL_DECIMAL_DIG; digits++) {
        for (int i = 0; i <= lopsided; i++) {
            snprintf(out->text, sizeof out->text, "%.*Lg", digits, aims[i]);
            if (format->parse(out->text) == value)
                return;
        }
    }
}

static struct number_text format_float(long double value, h5c_type type)
{
    if (isnan(value))
        return (struct number_text){"nan"};
    if (isinf(value))
        return value < 0 ? (struct number_text){"-inf"} : (struct number_text){"inf"};
    struct number_text out;
    write_shortest(value, &float_formats[type], &out);
    if (!strpbrk(out.text, ".e"))
        memcpy(strchr(out.text, '\0'), ".0", sizeof ".0");
    return out;
}

static struct number_text format_integer(uint64_t bits, const h5c_datatype *type)
{
    uint64_t sign = (uint64_t)1 << (8 * type->size - 1);
    bool negative = type->is_signed && bits & sign;
    struct number_text out;
    snprintf(out.text, sizeof out.text, "%s%" PRIu64, negative ? "-" : "",
             negative ? 2 * sign - bits : bits);
    return out;
}

struct number_text number_format(const h5c_datatype *type, const void *element)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
        long double extended;
    } as;
    memcpy(&as, element, type->size);
    switch (type->number) {
    case H5C_INT8:
    case H5C_UINT8:
        return format_integer(as.u8, type);
    case H5C_INT16:
    case H5C_UINT16:
        return format_integer(as.u16, type);
    case H5C_INT32:
    case H5C_UINT32:
        return format_integer(as.u32, type);
    case H5C_FLOAT16:
        return format_float(half_value(as.u16), type->number);
    case H5C_FLOAT32:
        return format_float(as.f32, type->number);
    case H5C_FLOAT64:
        return format_float(as.f64, type->number);
    case H5C_LONG_DOUBLE:
        return format_float(as.extended, type->number);
    default:
        return format_integer(as.u64, type);
    }
}
