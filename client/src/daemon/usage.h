/* What operators see of reads beyond their number: which files they hit, and how long they take. */
#ifndef CLIENT_DAEMON_USAGE_H
#define CLIENT_DAEMON_USAGE_H

#include "client/src/file/source.h"

/* The file's tally on the counter page. It is claimed anew once another file has taken it. */
struct tally *usage_tally(const struct source *source);

static inline void tally_add(struct tally *tally, uint64_t hits)
{
    atomic_fetch_add_explicit(&tally->hits, hits, memory_order_release);
}

struct stopwatch {
    int64_t started_at;
    unsigned weight; /* how many calls this one stands for; 0 if it is not in the sample */
};

struct stopwatch stopwatch_start(size_t n_reads);
/* Counts those that succeeded, each with an equal share of the time. */
void stopwatch_stop(struct stopwatch stopwatch, h5c_client *client, size_t n_reads,
                    size_t n_succeeded);

#endif
