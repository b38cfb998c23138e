/* The install that this library is part of: its h5cached, and the plugins that lie around it. */
#pragma once

#include <limits.h>

#include "proto/util/base.h"

struct install {
    char program[PATH_MAX]; /* an absolute path, or a name to look for in PATH */
    char plugins[PATH_MAX]; /* hdf5plugin's folder, or "" */
};

/* `program` is the one that the user named, or NULL. */
void install_find(const char *program, struct install *install);
/* Not 0, and different if a daemon started now might read other files than one started before. */
uint64_t install_identity(const struct install *install);
