/* The name of a pinned file, which calls take in place of a path: /.//#NUMBER:PATH. */
#pragma once

#include <string.h>

#define PINNED_PREFIX "/.//#"

/* The path by which the pinned file was opened, or NULL if `name` is not a pinned name. */
static inline const char *pinned_name_path(const char *name)
{
    if (strncmp(name, PINNED_PREFIX, strlen(PINNED_PREFIX)) != 0)
        return NULL;
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : NULL;
}

/* The path that the program knows a file by, whether or not it is pinned. */
static inline const char *path_as_named(const char *name)
{
    const char *path = pinned_name_path(name);
    return path ? path : name;
}
