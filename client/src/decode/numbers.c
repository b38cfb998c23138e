#include "client/src/decode/numbers.h"

#include <float.h>

#include "client/src/base/simd.h"
#include "proto/model/exact.h"

/* Compilers vectorise no choice between floats whose use might trap, so these choose bits. */
#define DEFINE_CHOOSE(Float, Bits)                                                                 \
    static inline Float choose_##Float(bool is_first, Float first, Float second)                   \
    {                                                                                              \
        union {                                                                                    \
            Float value;                                                                           \
            Bits bits;                                                                             \
        } a = {first}, b = {second};                                                               \
        b.bits ^= (a.bits ^ b.bits) & -(Bits)is_first;                                             \
        return b.value;                                                                            \
    }

DEFINE_CHOOSE(float, uint32_t)
DEFINE_CHOOSE(double, uint64_t)

/* Each macro below turns `value` into `result`, and may clear `sure`. */

#define SIGNED_TO_INTEGER(From, To, low, high)                                                     \
    result = value < 0 ? ((int64_t)value < (int64_t)(low) ? (low) : (To)value)                     \
                       : ((uint64_t)value > (uint64_t)(high) ? (high) : (To)value)

#define UNSIGNED_TO_INTEGER(From, To, low, high)                                                   \
    result = (uint64_t)value > (uint64_t)(high) ? (high) : (To)value

/* Integers of up to `digits` bits are exact. */
#define INTEGER_TO_FLOAT(From, To, digits)                                                         \
    result = (To)value;                                                                            \
    if (sizeof(From) * 8 > (digits))                                                               \
    sure &= (!exact_only) | (fabs((double)result) < (double)(UINT64_C(1) << (digits)))

/* Where `high` rounds up as a float, libhdf5's range check misses that value, so it is unsure. */
#define FLOAT_TO_INTEGER(From, To, low, high)                                                      \
    bool above = value >= (From)(high), below = value < (From)(low), is_nan = value != value;      \
    result = (To)choose_##From(above | below | is_nan, 0, value);                                  \
    result |= (To)((-(To)above & (high)) | (-(To)below & (low)));                                  \
    sure &= (!is_nan) & ((value != (From)(high)) | (sizeof(To) * 2 <= sizeof(From))) &             \
            ((!exact_only) | ((!above) & (!below)))

#define FLOAT_TO_FLOAT(From, To, smallest, largest)                                                \
    From size = (From)fabs(value), infinity = (From)copysign(INFINITY, value);                     \
    result = (To)choose_##From(sizeof(To) < sizeof(From) && size > (largest), infinity, value);    \
    if (exact_only)                                                                                \
    sure &= (result == value) & ((value == 0) | (size >= (smallest)))

#define CONVERSION(name, From, To, step)                                                           \
    VECTORIZED static bool name(void *restrict to, const void *restrict from, size_t count,        \
                                bool exact_only)                                                   \
    {                                                                                              \
        unsigned sure = 1;                                                                         \
        for (size_t i = 0; i < count; i++) {                                                       \
            From value;                                                                            \
            To result;                                                                             \
            memcpy(&value, (const char *)from + i * sizeof value, sizeof value);                   \
            step;                                                                                  \
            memcpy((char *)to + i * sizeof result, &result, sizeof result);                        \
        }                                                                                          \
        (void)exact_only;                                                                          \
        return sure;                                                                               \
    }

#define TO_EACH_INTEGER(X, ...)                                                                    \
    X(INT8, int8_t, INT8_MIN, INT8_MAX, __VA_ARGS__)                                               \
    X(UINT8, uint8_t, 0, UINT8_MAX, __VA_ARGS__)                                                   \
    X(INT16, int16_t, INT16_MIN, INT16_MAX, __VA_ARGS__)                                           \
    X(UINT16, uint16_t, 0, UINT16_MAX, __VA_ARGS__)                                                \
    X(INT32, int32_t, INT32_MIN, INT32_MAX, __VA_ARGS__)                                           \
    X(UINT32, uint32_t, 0, UINT32_MAX, __VA_ARGS__)                                                \
    X(INT64, int64_t, INT64_MIN, INT64_MAX, __VA_ARGS__)                                           \
    X(UINT64, uint64_t, 0, UINT64_MAX, __VA_ARGS__)

#define FROM_EACH_INTEGER(X)                                                                       \
    X(INT8, int8_t, SIGNED)                                                                        \
    X(UINT8, uint8_t, UNSIGNED)                                                                    \
    X(INT16, int16_t, SIGNED)                                                                      \
    X(UINT16, uint16_t, UNSIGNED)                                                                  \
    X(INT32, int32_t, SIGNED)                                                                      \
    X(UINT32, uint32_t, UNSIGNED)                                                                  \
    X(INT64, int64_t, SIGNED)                                                                      \
    X(UINT64, uint64_t, UNSIGNED)

#define DEFINE_TO_INTEGER(TO, To, low, high, FROM, From, KIND)                                     \
    CONVERSION(FROM##_to_##TO, From, To, KIND##_TO_INTEGER(From, To, low, high))

#define DEFINE_FROM_INTEGER(FROM, From, KIND)                                                      \
    TO_EACH_INTEGER(DEFINE_TO_INTEGER, FROM, From, KIND)                                           \
    CONVERSION(FROM##_to_FLOAT32, From, float, INTEGER_TO_FLOAT(From, float, FLT_MANT_DIG))        \
    CONVERSION(FROM##_to_FLOAT64, From, double, INTEGER_TO_FLOAT(From, double, DBL_MANT_DIG))

#define DEFINE_FROM_FLOAT(FROM, From)                                                              \
    TO_EACH_INTEGER(DEFINE_TO_INTEGER, FROM, From, FLOAT)                                          \
    CONVERSION(FROM##_to_FLOAT32, From, float, FLOAT_TO_FLOAT(From, float, FLT_MIN, FLT_MAX))      \
    CONVERSION(FROM##_to_FLOAT64, From, double, FLOAT_TO_FLOAT(From, double, FLT_MIN, DBL_MAX))

#define HALF_TO_FLOAT                                                                              \
    result = float_of_half(value);                                                                 \
    sure &= (value & 0x7fff) <= 0x7c00

/* Some of the comparisons are needless for some pairs of types. */
#pragma GCC diagnostic ignored "-Wtype-limits"
// NOLINTBEGIN(*-signed-char-misuse,*-branch-clone,*-redundant-expression,*-type-promotion-*)
FROM_EACH_INTEGER(DEFINE_FROM_INTEGER)
DEFINE_FROM_FLOAT(FLOAT32, float)
DEFINE_FROM_FLOAT(FLOAT64, double)
CONVERSION(FLOAT16_to_FLOAT32, uint16_t, float, HALF_TO_FLOAT)
CONVERSION(FLOAT16_to_FLOAT64, uint16_t, double, HALF_TO_FLOAT)
// NOLINTEND(*-signed-char-misuse,*-branch-clone,*-redundant-expression,*-type-promotion-*)

#define ENTRY(TO, To, low, high, FROM) [H5C_##TO] = FROM##_to_##TO,
#define TO_FLOATS(FROM) [H5C_FLOAT32] = FROM##_to_FLOAT32, [H5C_FLOAT64] = FROM##_to_FLOAT64
#define ENTRIES(FROM, ...) [H5C_##FROM] = {TO_EACH_INTEGER(ENTRY, FROM) TO_FLOATS(FROM)},

number_conversion *numbers_conversion(h5c_type from, h5c_type to)
{
    static number_conversion *const table[][H5C_LONG_DOUBLE + 1] = {
        [H5C_FLOAT16] = {TO_FLOATS(FLOAT16)},
        [H5C_LONG_DOUBLE] = {NULL},
        FROM_EACH_INTEGER(ENTRIES) ENTRIES(FLOAT32, float) ENTRIES(FLOAT64, double)};
    return table[from][to];
}

static long double load(h5c_type type, const char *from)
{
    switch (type) {
#define LOAD(TYPE, Type, ...)                                                                      \
    case H5C_##TYPE:                                                                               \
        return *(Type *)memcpy(&(Type){0}, from, sizeof(Type));
        FROM_EACH_INTEGER(LOAD)
        LOAD(FLOAT32, float)
        LOAD(FLOAT64, double)
        LOAD(LONG_DOUBLE, long double)
    default: {
        uint16_t half;
        memcpy(&half, from, sizeof half);
        return (half & 0x7fff) > 0x7c00 ? NAN : float_of_half(half);
    }
    }
}

bool numbers_convert_exactly(const h5c_datatype *to_type, char *to, const h5c_datatype *from_type,
                             const char *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!exact_store(load(from_type->number, from + i * from_type->size), to_type->number,
                         to + i * to_type->size))
            return false;
    return true;
}

#define SWAP_EACH(bits)                                                                            \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint##bits##_t value;                                                                      \
        memcpy(&value, source + i * sizeof value, sizeof value);                                   \
        value = __builtin_bswap##bits(value);                                                      \
        memcpy(target + i * sizeof value, &value, sizeof value);                                   \
    }

VECTORIZED static void swap_units(char *restrict target, const char *restrict source, size_t count,
                                  size_t unit)
{
    if (unit == 2) {
        SWAP_EACH(16)
    } else if (unit == 4) {
        SWAP_EACH(32)
    } else if (unit == 8) {
        SWAP_EACH(64)
    } else {
        for (size_t i = 0; i < count * unit; i += unit)
            for (size_t j = 0; j < unit; j++)
                target[i + j] = source[i + unit - 1 - j];
    }
}

void numbers_swap(void *to, const void *from, size_t count, size_t unit)
{
    swap_units(to, from, count, unit);
}
