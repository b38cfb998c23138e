/* What `top` shows: the rates between two samples of the daemon, as JSON and as text. */
#pragma once

#include <jansson.h>

#include "client/ctl/base/diagnostics.h"

/* The previous sample. All zeros is ready for the first. */
struct activity {
    int64_t sampled_at;
    unsigned n_samples;
    json_t *figures, *file_hits, *client_counts;
};

/* Takes a sample, and returns the rates since the previous one, in the JSON that docs/h5cctl.md
 * gives for `top`. The first sample's rates are 0. NULL if a library call failed. */
json_t *activity_sample(struct activity *activity, h5c_client *client, size_t most_files);
void activity_deinit(struct activity *activity);

/* Prints what activity_sample returned. Both limits may be SIZE_MAX. */
void activity_print(FILE *stream, const json_t *report, size_t width, size_t height);
/* Explains the words on `top`'s screen, within 80 columns and 24 lines. */
void activity_print_help(FILE *stream);
