#include "proto/model/exact.h"

#include <float.h>

#define HALF_MAX 65504
#define HALF_INFINITY 0x7c00
#define HALF_SIGN 0x8000
/* An x87 long double has 10 significant bytes, followed by padding. */
#define LONG_DOUBLE_BYTES (LDBL_MANT_DIG == 64 ? 10 : sizeof(long double))

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every 64-bit integer");

static bool store_half(long double value, void *to)
{
    uint16_t bits = HALF_INFINITY;
    if (!isinf(value)) {
        if (!(fabsl(value) <= HALF_MAX))
            return false;
        long double scaled = fabsl(value) * 0x1p24L; /* in units of the smallest subnormal */
        uint64_t units = (uint64_t)scaled;
        int shift = units < 2048 ? 0 : 53 - __builtin_clzll(units);
        if ((long double)(units >> shift << shift) != scaled)
            return false;
        bits = (uint16_t)(((uint64_t)shift << 10) + (units >> shift));
    }
    bits |= signbit(value) ? HALF_SIGN : 0;
    memcpy(to, &bits, sizeof bits);
    return true;
}

#define STORE_IF(fits, To) ((fits) && memcpy(to, &(To){(To)value}, sizeof(To)))
#define STORE_INTEGER(To, low, high) STORE_IF(value > (low)-1.0L && value < (high) + 1.0L, To)

bool exact_store(long double value, h5c_type type, void *to)
{
    switch (type) {
    case H5C_INT8:
        return STORE_INTEGER(int8_t, INT8_MIN, INT8_MAX);
    case H5C_UINT8:
        return STORE_INTEGER(uint8_t, 0, UINT8_MAX);
    case H5C_INT16:
        return STORE_INTEGER(int16_t, INT16_MIN, INT16_MAX);
    case H5C_UINT16:
        return STORE_INTEGER(uint16_t, 0, UINT16_MAX);
    case H5C_INT32:
        return STORE_INTEGER(int32_t, INT32_MIN, INT32_MAX);
    case H5C_UINT32:
        return STORE_INTEGER(uint32_t, 0, UINT32_MAX);
    case H5C_INT64:
        return STORE_INTEGER(int64_t, INT64_MIN, INT64_MAX);
    case H5C_UINT64:
        return STORE_INTEGER(uint64_t, 0, UINT64_MAX);
    case H5C_FLOAT16:
        return store_half(value, to);
    case H5C_FLOAT32:
        return STORE_IF((float)value == value, float);
    case H5C_FLOAT64:
        return STORE_IF((double)value == value, double);
    default:
        return !isnan(value) && memcpy(memset(to, 0, sizeof value), &value, LONG_DOUBLE_BYTES);
    }
}
