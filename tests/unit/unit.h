/* cmocka, and random numbers that H5C_TEST_SEED decides. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util/base.h"

/* It needs the headers above. */
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* SplitMix64. */
static inline uint64_t random_bits(void)
{
    static uint64_t counter;
    if (counter == 0) {
        const char *seed = getenv("H5C_TEST_SEED");
        counter = seed ? strtoull(seed, NULL, 10) : 0;
    }
    uint64_t bits = counter += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t random_below(uint64_t limit)
{
    return limit ? random_bits() % limit : 0;
}

static inline void random_fill(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)random_bits();
}
