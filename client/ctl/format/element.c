#include "client/ctl/format/element.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "proto/model/exact.h"

#define HALF_MANTISSA_BITS 11
#define HALF_MIN_EXPONENT (-13)

union number {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    long double extended;
};

const h5c_datatype *complex_part(const h5c_datatype *type)
{
    if (type->type_class == H5C_CLASS_COMPLEX)
        return type->base;
    if (type->type_class != H5C_CLASS_COMPOUND || type->n_members != 2)
        return NULL;
    const h5c_member *real = &type->members[0], *imaginary = &type->members[1];
    const h5c_datatype *part = real->type;
    bool matches = strcmp(real->name, "r") == 0 && strcmp(imaginary->name, "i") == 0 &&
                   part->type_class == H5C_CLASS_FLOAT && imaginary->type->number == part->number &&
                   imaginary->offset == part->size && type->size == 2 * part->size;
    return matches ? part : NULL;
}

bool is_boolean(const h5c_datatype *type)
{
    if (type->type_class != H5C_CLASS_ENUM || type->size != 1 || type->n_members != 2)
        return false;
    const char *zero = element_name(type, "\0"), *one = element_name(type, "\1");
    return zero && one && strcmp(zero, "FALSE") == 0 && strcmp(one, "TRUE") == 0;
}

uint64_t element_bits(const h5c_datatype *type, const char *element)
{
    union number as = {.u64 = 0};
    size_t size = type->size;
    memcpy(&as, element, size);
    uint64_t bits = size == 1 ? as.u8 : size == 2 ? as.u16 : size == 4 ? as.u32 : as.u64;
    uint64_t sign = type->is_signed ? (uint64_t)1 << (8 * size - 1) : 0;
    return (bits ^ sign) - sign;
}

bool element_is_negative(const h5c_datatype *type, const char *element)
{
    return type->is_signed && element_bits(type, element) > INT64_MAX;
}

long double element_float(const h5c_datatype *type, const char *element)
{
    union number as;
    memcpy(&as, element, type->size);
    switch (type->number) {
    case H5C_FLOAT16:
        return (as.u16 & 0x7fff) > 0x7c00 ? NAN : float_of_half(as.u16);
    case H5C_FLOAT32:
        return as.f32;
    case H5C_FLOAT64:
        return as.f64;
    default:
        return as.extended;
    }
}

const char *element_name(const h5c_datatype *type, const char *element)
{
    uint64_t bits = element_bits(type, element);
    if (bits < type->n_members && (uint64_t)type->members[bits].value == bits)
        return type->members[bits].name;
    for (size_t i = 0; i < type->n_members; i++)
        if ((uint64_t)type->members[i].value == bits)
            return type->members[i].name;
    return NULL;
}

const void *element_pointer(const char *element)
{
    const void *pointer;
    memcpy(&pointer, element, sizeof pointer);
    return pointer;
}

struct bytes element_text(const h5c_datatype *type, const char *element)
{
    if (type->type_class == H5C_CLASS_STRING)
        return bytes_of_text(element_pointer(element));
    struct bytes text = {element, type->size};
    while (text.size > 0 && element[text.size - 1] == '\0')
        text.size--;
    return text;
}

h5c_sequence element_sequence(const char *element)
{
    h5c_sequence sequence;
    memcpy(&sequence, element, sizeof sequence);
    return sequence;
}

struct float_format {
    long double smallest_normal, epsilon;
    int safe_digits; /* any decimal this short survives a round trip through the type */
};

static long double parse_half(const char *text)
{
    double value = strtod(text, NULL);
    int exponent;
    frexp(value, &exponent);
    exponent = exponent < HALF_MIN_EXPONENT ? HALF_MIN_EXPONENT : exponent;
    /* Adding this constant pushes out the bits that a half lacks, and so rounds them off. */
    double shifter = ldexp(1.5, exponent + DBL_MANT_DIG - 1 - HALF_MANTISSA_BITS);
    return (value + shifter) - shifter;
}

static long double parse_as(h5c_type type, const char *text)
{
    return type == H5C_FLOAT16   ? parse_half(text)
           : type == H5C_FLOAT32 ? strtof(text, NULL)
           : type == H5C_FLOAT64 ? strtod(text, NULL)
                                 : strtold(text, NULL);
}

static const struct float_format float_formats[] = {
    [H5C_FLOAT16] = {0x1p-14, 0x1p-10, 3},
    [H5C_FLOAT32] = {FLT_MIN, FLT_EPSILON, FLT_DIG},
    [H5C_FLOAT64] = {DBL_MIN, DBL_EPSILON, DBL_DIG},
    [H5C_LONG_DOUBLE] = {LDBL_MIN, LDBL_EPSILON, LDBL_DIG},
};

static void search_shortest(long double value, h5c_type type, struct number_text *out)
{
    const struct float_format *format = &float_formats[type];
    /* A power of two has a wider rounding interval above than below, so try above it too. */
    bool lopsided = fabsl(frexpl(value, &(int){0})) == 0.5L;
    const long double aims[] = {value, value + value * format->epsilon / 8};
    int digits = fabsl(value) < format->smallest_normal ? 1 : format->safe_digits;
    for (; digits <= LDBL_DECIMAL_DIG; digits++) {
        for (int i = 0; i <= lopsided; i++) {
            snprintf(out->text, sizeof out->text, "%.*Lg", digits, aims[i]);
            if (parse_as(type, out->text) == value)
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
    if (value == 0)
        return signbit(value) ? (struct number_text){"-0.0"} : (struct number_text){"0.0"};
    struct number_text out;
    search_shortest(value, type, &out);
    if (!strpbrk(out.text, ".e"))
        memcpy(strchr(out.text, '\0'), ".0", sizeof ".0");
    return out;
}

struct number_text number_format(const h5c_datatype *type, const void *element)
{
    if (type->type_class == H5C_CLASS_FLOAT)
        return format_float(element_float(type, element), type->number);
    struct number_text out;
    snprintf(out.text, sizeof out.text,
             element_is_negative(type, element) ? "%" PRId64 : "%" PRIu64,
             element_bits(type, element));
    return out;
}
