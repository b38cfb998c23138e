/*
 * Which worker gets a job, and how many workers each user has. A job follows its file's handle. A
 * daemon for one user keeps --workers of them. A shared one starts them as users need them, and
 * takes them from those who have more.
 */
#pragma once

#include "server/pool/job_queue.h"

/* False, and logged, if the first workers do not start. */
bool scheduler_start(struct worker_pool *pool);
/* Takes over the job and `fds`, or neither and returns false if there is no worker for it. */
bool scheduler_submit(struct user *user, struct job *job, struct requester *requester, int *fds);
/* Replaces missing workers, and lets idle ones go. To be called several times a second. */
void scheduler_tick(struct worker_pool *pool, int64_t now);
