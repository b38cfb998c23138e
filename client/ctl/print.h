/* Arrays as text: nested rows in brackets. */
#ifndef CTL_PRINT_H
#define CTL_PRINT_H

#include <stdio.h>

#include "client/ctl/array.h"

/* Stops at the first write error, and returns false with errno set. */
bool print_array(FILE *stream, const struct array *array);

#endif
