/*
 * A queue of records in shared memory, from one process to one other, that takes no system call.
 * Either side may lie: positions are masked, and a record is copied out before it is parsed.
 */
#pragma once

#include <stdatomic.h>

#include "proto/util/buffer.h"

#define RING_BYTES (64 * KIB)

/* All zeros is an empty ring. A record is its size, as a native 32-bit number, and its bytes. */
struct ring {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t n_written; /* bytes so far, modulo 2^32 */
    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t n_taken;
    _Alignas(CACHE_LINE_BYTES) char bytes[RING_BYTES];
};

static inline size_t ring_used(const struct ring *ring)
{
    uint32_t n_taken = ring->n_taken, used = ring->n_written - n_taken;
    return MIN(used, RING_BYTES);
}

/* False if there is no room. */
bool ring_put(struct ring *ring, struct bytes record);
/* Replaces `record` with the oldest one and returns 1; else 0, -EPROTO or -ENOMEM. */
int ring_take(struct ring *ring, struct buffer *record);
