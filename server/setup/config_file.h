/* A file of `name = value` lines, with comments, and with [sections] that mean nothing. */
#pragma once

#include <stdbool.h>

/* A name that stands alone has a NULL value. Both last for ever. False if the setting is bad. */
typedef bool config_handler(void *context, const char *name, const char *value);

/* Logs what is wrong with the file. It goes on after a bad line, so that the log names them all. */
bool config_file_read(const char *path, config_handler *take, void *context);
