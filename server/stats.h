/* The daemon's figures. */
#ifndef SERVER_STATS_H
#define SERVER_STATS_H

#include "proto/rpc/counters.h"
#include "proto/wire/encoding.h"

struct daemon;

enum close_cause {
    CLOSED_FOR_MAX_FILES,
    CLOSED_FOR_MEMORY,
    CLOSED_FOR_DESCRIPTORS,
    CLOSED_WHEN_IDLE,
    CLOSED_ON_REQUEST,
    N_CLOSE_CAUSES
};

enum invalidation_cause {
    INVALID_FOR_CHANGE,
    INVALID_FOR_DELETION,
    INVALID_FOR_WRITER,
    N_INVALIDATION_CAUSES
};

struct counts {
    uint64_t of_readers[N_READER_COUNTERS]; /* those that have disconnected */
    uint64_t closes[N_CLOSE_CAUSES], invalidations[N_INVALIDATION_CAUSES];
    uint64_t file_misses, layout_hits, layout_misses, layout_evictions, worker_restarts;
    uint64_t metadata_questions, metadata_hit_ppm; /* the second is summed over the first */
};

void stats_add_page(uint64_t *totals, const struct counter_page *page);
/* Writes the map of a stats reply. */
void stats_write(struct buffer *out, struct daemon *daemon);

#endif
