/* The two forms of `ls`. Both print as the traversal proceeds, and hold only the current object. */
#pragma once

#include <jansson.h>

#include "client/ctl/format/element.h"
#include "h5ctools.h"

/* For each object, call `begin`, then `attribute` for each attribute, then `end`. Use a copy. */
struct ls_format {
    void (*begin)(struct ls_format *format, const struct traversal_step *step);
    /* A NULL `value`: the attribute cannot be read. A NULL `name`: none can be listed. */
    void (*attribute)(struct ls_format *format, const char *name, const h5c_request *value,
                      const char *error);
    void (*end)(struct ls_format *format); /* may be NULL */
    json_t *object;
    const char *closing; /* to print after the last object, or NULL */
};

/* The JSON is one array, with an object on each line. */
extern const struct ls_format ls_table, ls_json;
