/* Counts reads on the page that the daemon shares: their number, their files and their times. */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/counters.h"

struct usage {
    uint64_t n_direct, n_served, n_failed, bytes;
};

/*
 * Counts finished reads of one source, which may be NULL or closed. They answer for its H5Fopen
 * calls so far, or for `n_opens` if that is more.
 */
void usage_record(h5c_client *client, const struct source *source, const struct usage *usage,
                  unsigned n_opens);
/* Says why, for one read that has been recorded. `reason` is from the table of figures. */
void usage_explain(h5c_client *client, enum reader_counter reason);

struct stopwatch {
    int64_t started_at;
    unsigned weight; /* how many calls this one stands for; 0 if it is not in the sample */
};

struct stopwatch stopwatch_start(size_t n_reads);
/* Counts those that succeeded, each with an equal share of the time. */
void stopwatch_stop(struct stopwatch stopwatch, h5c_client *client, size_t n_reads,
                    size_t n_succeeded);
