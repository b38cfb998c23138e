/*
 * The conversions of numbers that have one right answer: the target holds the very value, or it is
 * an integer and holds the value's whole part. libhdf5's own routines get some of these wrong.
 */
#pragma once

#include "h5ctypes.h"

/* Writes `value` in the machine's byte order. False, and nothing is written, if it does not fit. */
bool exact_store(long double value, h5c_type type, void *to);
