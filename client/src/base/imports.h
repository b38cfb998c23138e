/* Redirects the calls that one loaded library makes to others, and nobody else's. */
#pragma once

#include "proto/util/base.h"

struct import {
    const char *name;
    void *replacement;
};

/* For the library that has this address. False if its table of addresses cannot be written. */
bool imports_replace(const void *address, const struct import *imports, size_t n_imports);
