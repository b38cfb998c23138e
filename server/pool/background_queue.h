/*
 * Each user's queue of asks that nobody waits for. They go to a worker one at a time, while the
 * user has nothing else under way and a CPU is idle, so that they delay nobody.
 * An ask whose file is deleted meanwhile is dropped.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Takes over the job and its one descriptor, unless too many are waiting. */
bool background_add(struct user *user, struct job *job, int *fd, bool is_in_burst);
/* Submits the next ask of each idle user. Call it after each round of the event loop. */
void background_advance(struct worker_pool *pool);
/* How many background asks wait or are being answered. */
uint64_t background_length(const struct worker_pool *pool);
void background_drop(struct user *user);
