/*
 * The conversions of numbers that have one right answer: the target holds the very value, or it is
 * an integer and holds the value's whole part. libhdf5's own routines get some of these wrong.
 */
#pragma once

#include <math.h>
#include <string.h>

#include "h5ctypes.h"

/* Writes `value` in the machine's byte order. False, and nothing is written, if it does not fit. */
bool exact_store(long double value, h5c_type type, void *to);

/* A NaN comes out as an infinity, which keeps loops over this function vectorizable. */
static inline float float_of_half(uint16_t half)
{
    uint32_t bits = (uint32_t)(half & 0x7fff) << 13;
    float magnitude;
    memcpy(&magnitude, &bits, sizeof bits);
    /* Avoid a subnormal float, which the program may have set the processor to flush to zero. */
    magnitude = (half & 0x7c00) == 0 ? (float)(half & 0x3ff) * 0x1p-24F : magnitude * 0x1p112F;
    magnitude = (half & 0x7c00) == 0x7c00 ? INFINITY : magnitude;
    return half & 0x8000 ? -magnitude : magnitude;
}
