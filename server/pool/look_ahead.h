/*
 * Keeps the credit from which a user's workers pay for looking ahead. It grows when prefetched
 * answers are used or would have been, and otherwise only slowly.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Records an ask that needs a worker. */
void look_ahead_note_ask(const struct job *job);
/* Handles the rest of a worker's frame, after the report. False if it is malformed. */
bool look_ahead_finish(const struct job *job, struct cursor *in);
/* Call when replacing a worker. If it was looking ahead, that file gets no more look-aheads. */
void look_ahead_abandon(const struct worker *worker);
void look_ahead_tick(struct worker_pool *pool, int64_t now);
