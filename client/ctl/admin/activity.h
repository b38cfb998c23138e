/* What `top` shows: the rates between two looks at the daemon, as JSON and as text. */
#pragma once

#include <jansson.h>

#include "client/ctl/base/diagnostics.h"

/* What the last look saw. All zeros is ready for the first. */
struct activity {
    int64_t looked_at;
    unsigned n_looks;
    json_t *figures, *file_hits, *client_counts;
};

/*
 * Returns the rates since the last look, as docs/h5cctl.md describes the JSON of `top`; those of
 * the first look are 0. NULL after a failure of the library's.
 */
json_t *activity_look(struct activity *activity, h5c_client *client, size_t most_files);
void activity_deinit(struct activity *activity);

/* Prints what activity_look returned. Both limits may be SIZE_MAX. */
void activity_print(FILE *stream, const json_t *report, size_t width, size_t height);
/* What its words mean. It fits 80 columns and 24 lines. */
void activity_print_help(FILE *stream);
