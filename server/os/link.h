/*
 * A channel in the event loop. Events only mark a link as due, and the loop then runs the due
 * links in turn. So output is coalesced, and no link is run or freed from inside another's code.
 */
#pragma once

#include <event2/event.h>

#include "proto/util/foreach.h"
#include "proto/util/spin.h"
#include "proto/wire/channel.h"

struct loop {
    struct event_base *base;
    TAILQ_HEAD(, link) due;
    uint64_t traffic;     /* bytes moved so far, which bounds how far the daemon can have grown */
    struct parser parser; /* for one frame at a time */
    struct spinner spinner;
    int64_t busy_at;
    bool stopping; /* this round is the last */
};

struct link {
    struct channel channel;
    struct loop *loop;
    void (*on_due)(struct link *link);
    struct event *read_event, *write_event, *retry_event;
    int64_t retry_delay;
    bool readable, due;
    TAILQ_ENTRY(link) in_due;
};

/* Initializes everything but `base`. */
void loop_init(struct loop *loop);
/* Waits for events and runs the due links. `load` is the workers' load. False sets errno. */
bool loop_run_round(struct loop *loop, uint64_t load);

/* Takes over `socket`, also when it fails for lack of memory. */
bool link_init(struct link *link, struct loop *loop, int socket, size_t max_body,
               void (*on_due)(struct link *));
/* May be called more than once. */
void link_deinit(struct link *link);

/* Runs the link before the loop waits again. */
void link_wake(struct link *link);
/* Runs the link after the loop has next polled for events. */
void link_defer(struct link *link);
/* Runs the link soon, for a condition that no event reports. Repeated calls back off. */
void link_retry(struct link *link);
void link_watch_input(struct link *link, bool wanted);

/* Both return 0, or a negative errno if the link is broken. A socket that would block gives 0. */
int link_receive(struct link *link);
int link_flush(struct link *link);
