/*
 * The daemon: one thread around an event loop, which calls no libhdf5 and never waits on a file
 * system. Whatever might wait is done by a worker process or a closer thread.
 */
#ifndef SERVER_DAEMON_H
#define SERVER_DAEMON_H

#include "server/connection.h"
#include "server/handle.h"
#include "server/listener.h"
#include "server/options.h"
#include "server/pool.h"
#include "server/stats.h"
#include "server/tallies.h"

enum daemon_event {
    EVENT_ACCEPT,
    EVENT_TICK,
    EVENT_SIGTERM,
    EVENT_SIGINT,
    EVENT_SIGCHLD,
    N_DAEMON_EVENTS
};

struct daemon {
    struct options options;
    struct listener *listener;
    struct loop loop;
    struct event *events[N_DAEMON_EVENTS];
    struct parser parser; /* for one frame at a time */

    struct connections connections;
    struct pool pool;
    struct handles handles;
    struct cache cache;
    struct budget budget;
    struct counts counts;
    struct table users; /* by uid */

    int64_t started_at, swept_at, tallied_at;
    bool stopping;
};

/* Borrows the listener. Starts no worker yet. NULL, and logged, if it fails. */
struct daemon *daemon_new(const struct options *options, struct listener *listener);
void daemon_free(struct daemon *daemon);

/* Serves until it is stopped, and returns the exit code. */
int daemon_run(struct daemon *daemon);
/* Removes the socket at once, and ends the loop after this round. */
void daemon_stop(struct daemon *daemon);

#endif
