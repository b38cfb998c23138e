/*
 * When to look ahead. A job that describes more of a file follows an ask to a worker that has
 * nothing else to do, and gives way to the next ask that it is not about to answer. Its time and
 * its disk reads are paid for with the user's credit. That grows when prefetched answers are used,
 * or would have been, and otherwise only by a trickle.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Takes note of an ask that is on its way to its handle's worker. */
void look_ahead_note_ask(const struct job *job);
/* Whether the ask should wait, since its worker is looking ahead and may be about to answer it. */
bool look_ahead_may_answer(const struct job *ask);
/* A job that the worker should be sent now, already in its queue, or NULL. */
struct job *look_ahead_next(struct worker *worker);
/* Takes what follows the report in a worker's frame. False if it is malformed. */
bool look_ahead_finish(const struct job *job, struct cursor *in);
/* For a worker that is being replaced: if it was looking ahead, that file is left alone. */
void look_ahead_abandon(const struct worker *worker);
void look_ahead_tick(struct worker_pool *pool, int64_t now);
