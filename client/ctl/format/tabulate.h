/* Quantities in human-readable units, and tables of them. */
#pragma once

#include <jansson.h>

#include "client/ctl/base/diagnostics.h"
#include "proto/util/text.h"

struct quantity {
    char text[48];
};

struct quantity format_seconds(double seconds);
/* A share from 0 to 1, as a percentage. */
struct quantity format_rate(double share);
/* Takes the unit from the suffix of `name`: _bytes, _rate, _seconds, _per_second, else a count. */
struct quantity format_named(const char *name, double amount);

/* JSON objects as the rows of a table, so that both forms show the same. */
struct text_column {
    const char *title; /* NULL ends a list of columns */
    const char *key;   /* its suffix gives the unit */
    int width;         /* negative: flush left. The last column has none, and takes the rest */
};

/*
 * Prints the titles and the first rows. To fit `width`, the columns before the last are dropped
 * from the right, and the last loses its start. Both limits may be SIZE_MAX.
 */
void columns_print(FILE *stream, const struct text_column *columns, const json_t *rows,
                   size_t most_rows, size_t width);
