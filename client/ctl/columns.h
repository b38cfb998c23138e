/* JSON objects as the rows of a table, so that both forms show the same. */
#ifndef CTL_COLUMNS_H
#define CTL_COLUMNS_H

#include <jansson.h>

#include "proto/util/base.h"

struct column {
    const char *title; /* NULL ends a list of columns */
    const char *key;   /* its end gives the unit */
    int width;         /* negative: flush left. The last column has none, and takes the rest */
};

/*
 * Prints the titles and the first rows. To fit `width`, the columns before the last are dropped
 * from the right, and the last loses its start. Both limits may be SIZE_MAX.
 */
void columns_print(FILE *stream, const struct column *columns, const json_t *rows, size_t most_rows,
                   size_t width);

#endif
