/* The daemon's figures, as a JSON object of numbers. The end of a name gives its unit. */
#pragma once

#include <jansson.h>

#include "client/ctl/base/diagnostics.h"

/* The only key whose value is text. */
#define HDF5_VERSION_KEY "libhdf5_version"

/* NULL if a library call failed. */
json_t *figures_fetch(h5c_client *client);

/* 0 if the daemon has no such figure. */
static inline double figure(const json_t *figures, const char *name)
{
    return json_number_value(json_object_get(figures, name));
}

/* Both also print figures of other releases. For metrics, NULL means that the daemon is down. */
void figures_print_metrics(FILE *stream, json_t *figures);
void figures_print_table(FILE *stream, json_t *figures);
