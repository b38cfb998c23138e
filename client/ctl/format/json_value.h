/* Elements of any type as JSON. What JSON has no exact form for becomes a string. */
#pragma once

#include <jansson.h>

#include "client/ctl/format/element.h"

/* Both take over `value`, and exit if memory has run out. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);
/* A name that is not UTF-8 is also put in hex under `bytes_key`, so that a program can use it. */
void json_put_name(json_t *object, const char *key, const char *bytes_key, const char *name);
/* Prints ASCII only, and ends with a newline. */
void json_print(FILE *stream, const json_t *value, size_t flags);

json_t *json_from_unsigned(uint64_t value);
/* Text that is not UTF-8 is escaped as for a terminal. */
json_t *json_from_text(const char *text);
json_t *json_from_lengths(size_t count, const uint64_t *lengths);
json_t *json_from_array(const h5c_request *array);
