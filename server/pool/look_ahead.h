/*
 * Decides when to look ahead. After an ask, an otherwise idle worker gets a job that prefetches
 * more answers about the same file. That job yields to the next ask, unless it is about to answer
 * it. Its time and its disk reads are paid for from the user's credit, which grows when prefetched
 * answers are used or would have been, and otherwise only slowly.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Records an ask that has been queued for a worker, and may mark its file for a look-ahead. */
void look_ahead_note_ask(const struct job *job);
/* Whether the ask should wait, since its worker is looking ahead and may be about to answer it. */
bool look_ahead_may_answer(const struct job *ask);
/* Returns a look-ahead job to send to the worker now, already in its queue, or NULL. */
struct job *look_ahead_next(struct worker *worker);
/* Handles the rest of a worker's frame, after the report. False if it is malformed. */
bool look_ahead_finish(const struct job *job, struct cursor *in);
/* Call when replacing a worker. If it was looking ahead, that file gets no more look-aheads. */
void look_ahead_abandon(const struct worker *worker);
void look_ahead_tick(struct worker_pool *pool, int64_t now);
