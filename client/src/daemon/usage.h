/* Counts reads, their files and their latencies, on the counter page shared with the daemon. */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/counters.h"

struct usage {
    uint64_t n_direct, n_served, n_failed, bytes;
};

/* Counts finished reads of one source, which may be NULL or closed. One read counts as a miss for
 * each H5Fopen of the source so far, or for `n_opens` of them if that is more. */
void usage_record(h5c_client *client, const struct source *source, const struct usage *usage,
                  unsigned n_opens);
void usage_count(h5c_client *client, enum reader_counter counter, uint64_t amount);

struct stopwatch {
    int64_t started_at;
    unsigned weight; /* how many calls this sample stands for; 0 if the call is not timed */
};

struct stopwatch stopwatch_start(size_t n_reads);
/* Records the latency of the reads that succeeded, each with an equal share of the time. */
void stopwatch_stop(struct stopwatch stopwatch, h5c_client *client, size_t n_reads,
                    size_t n_succeeded);
