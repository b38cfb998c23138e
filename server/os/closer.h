/*
 * Closes readers' descriptors on other threads, because close() can wait on a file system.
 * There is one closer in the process, and only the event loop calls it.
 */
#pragma once

#include <event2/event.h>

#include "proto/util/base.h"

/* The closer may be stuck on another file, or never rest on a busy node. */
#define CLOSER_PATIENCE (200 * MILLISECOND)

bool closer_start(struct event_base *base);
/* Hands over what is left, and does not wait for it. */
void closer_stop(void);

/* Takes over `fd`, and has it closed in about a millisecond. */
void closer_release(int fd);
/* Starts on the released descriptors now, and returns a ticket for them. */
size_t closer_hurry(void);
bool closer_has_closed(size_t ticket);
/* Descriptors that were released and are still open. */
size_t closer_backlog(void);
/* To be called now and then: adds a thread if all have been stuck since the last call. */
void closer_tick(void);
