/* A file of `name = value` lines. Comments and [section] headers are ignored. */
#pragma once

#include <stdbool.h>

/* `value` is NULL for a bare name. Both strings are never freed. False if the setting is bad. */
typedef bool config_handler(void *context, const char *name, const char *value);

/* Calls `take` for each setting. Goes on after a bad line, so that every error is logged. */
bool config_file_read(const char *path, config_handler *take, void *context);
