/* The installation that this library is part of: its h5cached, and the filter plugins near it. */
#pragma once

#include <limits.h>

#include "proto/util/base.h"

struct install {
    char program[PATH_MAX]; /* an absolute path, or a name to look for in PATH */
    char plugins[PATH_MAX]; /* hdf5plugin's folder, or "" */
};

/* `program` is the h5cached that the user named, or NULL. */
void install_find(const char *program, struct install *install);
/* A non-zero hash of the daemon's program and plugins, which decide what it can read. */
uint64_t install_identity(const struct install *install);
