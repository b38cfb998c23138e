/*
 * What a reader counts by itself, because direct reads never reach the daemon. The daemon gives
 * each connection a shared page of these, and so has the figures even if the reader is killed.
 */
#ifndef PROTO_COUNTERS_H
#define PROTO_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

#define COUNTER_PAGE_BYTES 4096

enum reader_counter {
    COUNT_DIRECT_READS,
    COUNT_SERVED_READS,
    COUNT_COLD_READS, /* those of the above that needed an H5Fopen */
    COUNT_FAILED_READS,
    COUNT_BYTES_READ,
    N_READER_COUNTERS
};

struct counter_page {
    _Atomic uint64_t counts[N_READER_COUNTERS];
};

#endif
