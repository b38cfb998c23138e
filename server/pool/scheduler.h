/*
 * Decides which worker gets a job, and how many workers each user has. A job follows its file's
 * handle. Workers are added under load, up to --workers for each user, and retire when idle. A
 * shared daemon also takes workers from the users who have more.
 */
#pragma once

#include "server/pool/job_queue.h"

/* False, and logged, if the first workers do not start. */
bool scheduler_start(struct worker_pool *pool);
/* Takes over the job and `fds`. If there is no worker for it, takes neither and returns false. */
bool scheduler_submit(struct user *user, struct job *job, struct requester *requester, int *fds);
/* The worker that a line from this requester should lead to, or NULL. */
struct worker *scheduler_pick_for_line(struct user *user, const struct requester *requester);
/* Replaces missing workers, and retires idle ones. Call it several times a second. */
void scheduler_tick(struct worker_pool *pool, int64_t now);
