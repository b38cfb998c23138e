/* Counts reads, their files and their latencies, on the counter page shared with the daemon. */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/counters.h"

struct usage {
    uint64_t n_direct, n_served, n_failed, bytes;
    bool follows_native_open;
};

struct misses {
    uint64_t count;
    enum reader_counter reason;
};

/* Counts finished reads of one source, which may be NULL or closed. One read counts as a miss for
 * each H5Fopen of the source so far, or for `n_opens` of them if that is more. */
struct misses usage_record(h5c_client *client, const struct source *source,
                           const struct usage *usage, unsigned n_opens);
/* These two take a NULL client, and then count only in the job's tally. */
void usage_count(h5c_client *client, enum reader_counter counter, uint64_t amount);
void usage_count_reason(h5c_client *client, enum reader_counter reason, uint64_t amount,
                        const char *file);

struct stopwatch {
    int64_t started_at;
    unsigned weight; /* how many calls this sample stands for; 0 if the call is not timed */
};

struct stopwatch stopwatch_start(const h5c_client *client, size_t n_reads);
/* The time since this thread's last start, which is kept only for a client that is traced. */
int64_t stopwatch_traced_time(void);
/* Records the latency of the reads that succeeded, each with an equal share of the time. */
void stopwatch_stop(struct stopwatch stopwatch, h5c_client *client, size_t n_reads,
                    size_t n_succeeded);
