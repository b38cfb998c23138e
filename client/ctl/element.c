#include "client/ctl/element.h"

#include <math.h>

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

static bool is_signed(const h5c_datatype *type)
{
    return type->type_class == H5C_CLASS_ENUM ? type->base->is_signed : type->is_signed;
}

uint64_t element_bits(const h5c_datatype *type, const char *element)
{
    union number as = {.u64 = 0};
    size_t size = type->size;
    memcpy(&as, element, size);
    uint64_t bits = size == 1 ? as.u8 : size == 2 ? as.u16 : size == 4 ? as.u32 : as.u64;
    uint64_t sign = is_signed(type) ? (uint64_t)1 << (8 * size - 1) : 0;
    return (bits ^ sign) - sign;
}

bool element_is_negative(const h5c_datatype *type, const char *element)
{
    return is_signed(type) && element_bits(type, element) > INT64_MAX;
}

static long double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    double magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                       : exponent == 0  ? ldexp(fraction, -24)
                                        : ldexp(fraction | 0x400, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

long double element_float(const h5c_datatype *type, const char *element)
{
    union number as;
    memcpy(&as, element, type->size);
    switch (type->number) {
    case H5C_FLOAT16:
        return half_value(as.u16);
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

static const void *element_pointer(const char *element)
{
    const void *pointer;
    memcpy(&pointer, element, sizeof pointer);
    return pointer;
}

struct bytes element_text(const h5c_datatype *type, const char *element)
{
    if (type->type_class == H5C_CLASS_STRING)
        return bytes_of(element_pointer(element));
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

const h5c_reference *element_reference(const char *element)
{
    return element_pointer(element);
}
