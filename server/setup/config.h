/* A file of settings, with `name = value` on each line. */
#ifndef SERVER_SETUP_CONFIG_H
#define SERVER_SETUP_CONFIG_H

#include <stdbool.h>

/* `value` lasts for ever, and is NULL for a name alone. False after logging what is wrong. */
typedef bool setting_handler(const char *name, const char *value, void *context);

/* False, and logged, if the file or any setting in it is bad. */
bool config_read(const char *path, setting_handler *handler, void *context);

#endif
