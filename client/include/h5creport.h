/*
 * How the connector, the patch and the engine tell what became of a program's opens, and how a job
 * ends with a summary of that. This header is not installed, and may change with any release.
 */
#pragma once

#include <stdio.h>

#include "h5cclient.h"
#include "proto/rpc/counters.h"
#include "proto/rpc/trace_event.h"
#include "proto/wire/tally_file.h"

/*
 * Counts an open of the program's, or with `is_open_already` the handover of a file that has been
 * counted. `native_for` is a NATIVE_FOR_ counter, or 0. `client` may be NULL.
 */
void tools_count_open(h5c_client *client, const char *path, unsigned native_for,
                      bool is_open_already);

/* Whether `h5cctl trace` is watching. Takes NULL. */
bool tools_is_traced(const h5c_client *client);
/* Reports a read that the program's own libhdf5 has made. */
void tools_trace(h5c_client *client, const struct trace_event *event);

/* Says whether the cache has helped the job, and why not. `if_unused` is for a job that never used
 * it. */
void tools_print_summary(FILE *stream, const char *if_unused);
