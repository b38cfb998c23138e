/*
 * Handles a reader's ask: checks its descriptors and stamp, answers what it can from the cache, and
 * makes a job of the rest. Nothing is told about a file without a readable descriptor for it.
 */
#pragma once

#include "server/session/session.h"

/* Replies from the cache, or starts a job, which takes the frame's descriptors. */
void asks_start(struct session *session, uint64_t id, const struct ask *ask, struct frame *frame);
/* Replies with a new line, over which the reader's next asks can go straight to a worker. */
void asks_open_line(struct session *session, uint64_t id);
/* Queues a background ask, if its answers could be cached. The frame has one descriptor. */
void asks_defer(struct session *session, const struct ask *ask, struct frame *frame);
