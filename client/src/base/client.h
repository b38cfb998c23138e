#pragma once

#include <sys/un.h>

#include "client/src/base/cache.h"
#include "client/src/base/call.h"
#include "client/src/base/spares.h"
#include "proto/rpc/counters.h"
#include "proto/util/buffer.h"

struct h5c_client {
    char *named_socket, *daemon_program; /* either may be NULL */
    bool no_start;
    int64_t timeout, max_age;
    bool (*interrupted)(void *context);
    void *interrupted_context;
    bool (*program_has_filter)(unsigned id); /* for TOOLS_AS_IN_LIBHDF5 */
    unsigned max_threads;                    /* 0: one for each processor */

    struct node files, first_seen;      /* the roots of its cache */
    struct cache_pool layouts, buffers; /* the second has decoded chunks and blocks of the heap */
    struct spares spares;

    /* Under the library's lock. */
    TAILQ_HEAD(, connection) connections;
    struct connection *counting; /* the connection whose counter page is mapped at `counters` */
    struct sockaddr_un reached;
    int64_t unreachable_since;
    LIST_ENTRY(h5c_client) in_process;

    struct descriptor *chunk_cache;       /* cached; see shared_chunks.h */
    _Atomic int64_t joins_chunk_cache_at; /* not before then, after a failure */
    uint64_t rights;                      /* rights_hash when it connected */

    struct prefetcher *prefetcher; /* NULL until it is needed */
    struct buffer background_asks; /* saved up, and not sent yet */

    atomic_uint n_catalog_hits; /* that the daemon has yet to hear of */
    atomic_uint n_lost_events;  /* of a trace, likewise */
    struct counter_page *counters;
    atomic_bool counters_unseen; /* the counter page belongs to a closed connection */

    _Atomic uint64_t costs_of_parts[1024]; /* see storage/filtered.c */
    struct scan_record {
        _Atomic int64_t mtime;         /* of the file whose chunks were last missed */
        _Atomic uint64_t chunk;        /* the first of those */
        _Atomic uint64_t bytes;        /* missed in order */
        _Atomic int64_t fills_paid_at; /* from then on, fills have been a small part of the time */
    } scan;
};
