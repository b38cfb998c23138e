/* The daemon's figures. */
#ifndef SERVER_STATS_H
#define SERVER_STATS_H

#include "proto/counters.h"
#include "proto/wire.h"

struct daemon;

struct counts {
    uint64_t of_readers[N_READER_COUNTERS]; /* those that have disconnected */
    uint64_t file_misses, evictions, invalidations, layout_hits, layout_misses, worker_restarts;
};

void stats_add_page(uint64_t *totals, const struct counter_page *page);
/* Writes the map of a stats reply. */
void stats_write(struct writer *writer, struct daemon *daemon);

#endif
