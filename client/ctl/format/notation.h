/* Values, types and whole arrays as text. A write error ends long output early. */
#pragma once

#include "client/ctl/format/element.h"

void value_print(FILE *stream, const h5c_datatype *type, const char *element);
/* Prints an array of elements in nested brackets. */
void values_print(FILE *stream, const h5c_datatype *type, const char *elements, int rank,
                  const uint64_t *shape);
/* Prints a name bare if it is one plain word or path, else quoted. */
void name_print(FILE *stream, const char *name);

void type_print(FILE *stream, const h5c_datatype *type);
void shape_print(FILE *stream, int rank, const uint64_t *shape);

/* Prints nested rows in brackets. Stops at the first write error, and returns false with errno. */
bool print_array(FILE *stream, const h5c_request *array);
