/* NumPy's .npy format, version 1.0. */
#ifndef CTL_NPY_H
#define CTL_NPY_H

#include <stdio.h>

#include "client/ctl/array.h"

/* Why the format cannot hold the array, or NULL. */
const char *npy_obstacle(const struct array *array);
/* False, with errno set, on a write error. */
bool npy_write(FILE *stream, const struct array *array);

#endif
