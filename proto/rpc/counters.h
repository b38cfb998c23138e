/*
 * What a reader counts by itself, because direct reads never reach the daemon. The daemon gives
 * each connection a shared page of these, and so has the figures even if the reader is killed.
 */
#pragma once

#include <stdatomic.h>

#include "proto/rpc/figures.h"
#include "proto/util/base.h"

#define COUNTER_PAGE_BYTES (100 * KIB)
#define HIT_SLOTS_OFFSET (4 * KIB)
#define N_HIT_SLOTS 4096
#define N_LATENCY_BUCKETS 160

#define REASON_COUNTER(what, cause, counter, index, phrase) counter = (index),

enum reader_counter {
    COUNT_DIRECT_READS,
    COUNT_SERVED_READS,
    COUNT_COLD_READS, /* direct or served reads that needed an H5Fopen */
    COUNT_FAILED_READS,
    COUNT_BYTES_READ,
    COUNT_LATENCY_NS, /* the total time of the reads in the buckets */
    COUNT_FIRST_LATENCY_BUCKET,
    /* Readers take the hit slots in turn, and start again after the last. */
    COUNT_HIT_SLOTS_TAKEN = COUNT_FIRST_LATENCY_BUCKET + N_LATENCY_BUCKETS,
    COUNT_STORE_HITS,  /* answers from tables that were read from disk */
    COUNT_TIMED_READS, /* the sum of the buckets; must not exceed the number of reads */
    COUNT_CONNECTOR_FILES = 182,
    FIGURES(NO_ROW, NO_ROW, REASON_COUNTER) /* each row ends in a comma */
    COUNT_WATCHERS = 251, /* set by the daemon: while it is not 0, readers report events */
    COUNT_CHUNK_HITS,
    COUNT_CHUNK_MISSES,
    COUNT_CHUNK_EVICTIONS,
    COUNT_DROPPED_ASKS = 255, /* background asks that found no room; the daemon adds to this too */
    N_READER_COUNTERS
};

#define FIRST_NATIVE_REASON NATIVE_FOR_UNKNOWN
#define LAST_NATIVE_REASON NATIVE_FOR_ENGINE

/* The hits on one file since the daemon last took them. */
struct hit_slot {
    _Atomic uint64_t device, inode, hits;
};

struct counter_page {
    _Atomic uint64_t counts[N_READER_COUNTERS];
    _Alignas(HIT_SLOTS_OFFSET) struct hit_slot hit_slots[N_HIT_SLOTS];
};

_Static_assert(sizeof(struct counter_page) == COUNTER_PAGE_BYTES, "the protocol fixes the size");

/* The bucket for a duration. There are four buckets for each doubling. */
static inline unsigned latency_bucket(uint64_t ns)
{
    unsigned shift = 61 - (unsigned)__builtin_clzll(ns | 4);
    return (unsigned)MIN(4 * (uint64_t)shift + (ns >> shift), N_LATENCY_BUCKETS - 1);
}

/* The least time that falls into a bucket. */
static inline uint64_t latency_bucket_start(unsigned bucket)
{
    return bucket < 4 ? bucket : (uint64_t)(4 + bucket % 4) << (bucket / 4 - 1);
}
