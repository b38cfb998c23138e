/* Undoes the shuffles, which store the bytes or the bits of equal rank together. */
#pragma once

#include "proto/util/base.h"

/* Makes `count` elements from `width` planes of bytes. */
void unshuffle(char *restrict to, const char *restrict from, size_t count, size_t width);
/* Makes `count` elements, a multiple of eight, from a row of bits for each bit of an element. */
void unshuffle_bits(char *restrict to, const char *restrict from, size_t count, size_t width);
