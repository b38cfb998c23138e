/*
 * Closes readers' descriptors on other threads, because close() can wait on a file system.
 * There is one closer in the process, and only the event loop calls it.
 */
#pragma once

#include <event2/event.h>

#include "proto/util/base.h"

/* How long to wait for a close: the closer may be stuck on another file, or always busy. */
#define CLOSER_PATIENCE (200 * MILLISECOND)

/* The loop calls `on_closed` once a ticket for which closer_has_closed was false is through. */
bool closer_start(struct event_base *base, void (*on_closed)(void *context), void *context);
/* Passes the last descriptors to the threads, and does not wait for them to be closed. */
void closer_stop(void);

/* Takes over `fd`, and has it closed in about a millisecond. */
void closer_release(int fd);
/* Starts closing the released descriptors now. Returns a ticket for closer_has_closed. */
size_t closer_hurry(void);
bool closer_has_closed(size_t ticket);
/* Descriptors that were released and are still open. */
size_t closer_pending(void);
/* To be called periodically: doubles the threads if all have been stuck since the last call. */
void closer_tick(void);
