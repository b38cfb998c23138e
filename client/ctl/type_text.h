/* Descriptions in words, which the table and the JSON of ls share. */
#ifndef CTL_TYPE_TEXT_H
#define CTL_TYPE_TEXT_H

#include <stdio.h>

#include "h5ctypes.h"

void type_print(FILE *stream, const h5c_datatype *type);
void shape_print(FILE *stream, int rank, const uint64_t *shape);

const char *kind_name(h5c_kind kind);
const char *storage_name(h5c_storage storage);

#endif
