/* Elements of any type as one line of text. A write error ends a long one early. */
#ifndef CTL_VALUE_H
#define CTL_VALUE_H

#include <stdio.h>

#include "h5ctypes.h"

void value_print(FILE *stream, const h5c_datatype *type, const char *element);
/* In nested brackets. */
void values_print(FILE *stream, const h5c_datatype *type, const char *elements, int rank,
                  const uint64_t *shape);
/* Bare if it is one plain word or path, else quoted. */
void name_print(FILE *stream, const char *name);
/* Prints what comes before member `i` in a list of them all, and returns that member. */
const h5c_member *member_print_label(FILE *stream, const h5c_datatype *type, size_t i);

#endif
