/* Redirects the calls that one loaded library makes to others, and nobody else's. */
#pragma once

#include "proto/util/base.h"

struct import {
    const char *name;
    void *replacement;
};

/* Patches the library that contains `address`. False if its GOT cannot be made writable. */
bool imports_replace(const void *address, const struct import *imports, size_t n_imports);
