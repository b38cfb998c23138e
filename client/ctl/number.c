#include "client/ctl/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/element.h"

#define HALF_MANTISSA_BITS 11
#define HALF_MIN_EXPONENT (-13)
#define MAX_DECIMAL_EXPONENT 324 /* of the gap between two doubles */

struct float_format {
    long double smallest_normal, epsilon;
    int safe_digits; /* any decimal this short survives a trip through a normal number */
    long double (*parse)(const char *text);
};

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

/* Right for every value, but slow. */
static void search_shortest(long double value, const struct float_format *format,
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

/* Returns the end of the digits. */
static char *write_digits(char *out, uint64_t value)
{
    char digits[20], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    return mempcpy(out, first, (size_t)(end - first));
}

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

static long double power_of_ten(int exponent)
{
    static long double powers[2 * MAX_DECIMAL_EXPONENT + 1];
    long double *power = &powers[exponent + MAX_DECIMAL_EXPONENT];
    if (*power == 0)
        *power = powl(10, exponent);
    return *power;
}

/* False if an error of `doubt` in the value could change its whole part. */
static bool round_down(long double value, long double doubt, uint64_t *whole)
{
    *whole = (uint64_t)llrintl(value - 0.5L);
    long double fraction = value - (long double)*whole;
    return fraction > doubt && fraction < 1 - doubt;
}

/*
 * Scales the interval that rounds to a positive value until it holds one to ten integers, and drops
 * digits for as long as it holds one. False in the few cases that long double cannot decide.
 */
static bool estimate_shortest(double value, const struct float_format *format, struct decimal *out)
{
    int binary_exponent;
    if (value < format->smallest_normal || frexp(value, &binary_exponent) == 0.5)
        return false;
    double gap = ldexp((double)format->epsilon, binary_exponent - 1);
    out->exponent = (int)floor(log10(gap));
    long double scale = power_of_ten(-out->exponent), reach = gap * scale / 2;
    long double middle = value * scale, doubt = middle * LDBL_EPSILON * 3;
    uint64_t below, last, unit = 1;
    if (!isfinite(middle) || !round_down(middle - reach, doubt, &below) ||
        !round_down(middle + reach, doubt, &last))
        return false;
    for (; below / 10 < last / 10; below /= 10, last /= 10, unit *= 10)
        out->exponent++;
    out->digits = last;
    return unit > 1 || round_down(middle + 0.5L, doubt, &out->digits);
}

/* Lays it out as %g does. */
static void write_decimal(char *out, struct decimal decimal, int precision)
{
    char digits[20];
    int n = (int)(write_digits(digits, decimal.digits) - digits);
    int leading = n + decimal.exponent - 1;
    bool scientific = leading < -4 || leading >= MAX(precision, n);
    int first = scientific ? 0 : leading;
    for (int place = MAX(first, 0); place >= MIN(first - n + 1, 0); place--) {
        if (place == -1)
            *out++ = '.';
        *out++ = place <= first && first - place < n ? digits[first - place] : '0';
    }
    if (scientific) {
        out = stpcpy(out, leading < 0 ? "e-0" : "e+0") - (abs(leading) >= 10);
        out = write_digits(out, (uint64_t)abs(leading));
    }
    *out = '\0';
}

static struct number_text format_float(long double value, h5c_type type)
{
    if (isnan(value))
        return (struct number_text){"nan"};
    if (isinf(value))
        return value < 0 ? (struct number_text){"-inf"} : (struct number_text){"inf"};
    if (value == 0)
        return signbit(value) ? (struct number_text){"-0.0"} : (struct number_text){"0.0"};
    const struct float_format *format = &float_formats[type];
    struct number_text out = {"-"};
    struct decimal decimal;
    if (type != H5C_LONG_DOUBLE && estimate_shortest(fabs((double)value), format, &decimal))
        write_decimal(out.text + (value < 0), decimal, format->safe_digits);
    else
        search_shortest(value, format, &out);
    if (!strpbrk(out.text, ".e"))
        memcpy(strchr(out.text, '\0'), ".0", sizeof ".0");
    return out;
}

struct number_text number_format(const h5c_datatype *type, const void *element)
{
    if (type->type_class == H5C_CLASS_FLOAT)
        return format_float(element_float(type, element), type->number);
    uint64_t bits = element_bits(type, element);
    bool negative = element_is_negative(type, element);
    struct number_text out = {"-"};
    *write_digits(out.text + negative, negative ? -bits : bits) = '\0';
    return out;
}
