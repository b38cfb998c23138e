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
    uint32_t magnitude = half & 0x7fff, small;
    /* Avoid a subnormal float, which the program may have set the processor to flush to zero. */
    memcpy(&small, &(float){(float)(int32_t)magnitude * 0x1p-24F}, sizeof small);
    /* Masks, since compilers do not vectorise a choice between floats that might trap. */
    uint32_t is_small = -(uint32_t)(magnitude < 0x400);
    uint32_t normal = magnitude < 0x7c00 ? (magnitude << 13) + (112U << 23) : 0x7f800000;
    uint32_t bits = (small & is_small) | (normal & ~is_small) | (uint32_t)(half & 0x8000) << 16;
    return *(float *)memcpy(&(float){0}, &bits, sizeof bits);
}
