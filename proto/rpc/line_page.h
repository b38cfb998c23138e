/*
 * A line leads from a reader straight to a worker, so that a run of misses does not pass through
 * the event loop. It is a socket for asks with their descriptors, and this page for the rest.
 * docs/protocol.md describes its use.
 */
#pragma once

#include <stdatomic.h>

#include "proto/util/base.h"

#define LINE_ASK_MAX_BYTES (6 * KIB)
#define LINE_REPLY_MAX_BYTES (48 * KIB)

/* For a moment after a reply, the worker may keep the descriptor, and take a *follow-up* here. */
enum follow_up_state {
    FOLLOW_UP_CLOSED,
    FOLLOW_UP_OPEN,  /* set by the worker */
    FOLLOW_UP_ASKED, /* set by the reader, only in exchange for FOLLOW_UP_OPEN */
};

struct line_page {
    /* The id of an ask that the worker has yet to start. Whoever sets it to 0 has the ask. */
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t offered;
    _Atomic uint64_t offered_inode;
    _Atomic uint64_t last_sent; /* set once that ask is in the socket, or in `follow_up` */
    _Atomic int32_t reader_cpu;
    _Atomic uint32_t reader_sleeps; /* until a byte comes over the socket */
    _Atomic uint32_t follow_up_state, follow_up_size;
    char follow_up[LINE_ASK_MAX_BYTES];

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t last_answered; /* set once its reply is whole */
    _Atomic int32_t worker_cpu;
    _Atomic uint32_t reply_size;
    char reply[LINE_REPLY_MAX_BYTES];
};
