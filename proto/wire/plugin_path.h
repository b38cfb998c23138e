/* libhdf5 seeks filters and the VOL connector through the same variable. */
#pragma once

#include <stdbool.h>

#define PLUGIN_PATH_VARIABLE "HDF5_PLUGIN_PATH"
#define CONNECTOR_VARIABLE "HDF5_VOL_CONNECTOR"
#define CONNECTOR_NAME "h5cached"
#define CONNECTOR_FOLDER "h5cached-vol"
#define CONNECTOR_LIBRARY "libh5cvol.so"

bool is_connector_folder(const char *folder);
/* HDF5_PLUGIN_PATH without the connector's folders, to be freed. NULL if no others remain. */
char *plugin_path_of_filters(void);
