/*
 * Asks that nobody waits for. Each user's stand in line, and go to a worker one at a time while the
 * user has nothing else under way, so that they take neither a reader's turn nor a second
 * processor. One whose file is deleted meanwhile is passed over.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Takes over the job and its one descriptor, unless too many are waiting. */
bool backlog_add(struct user *user, struct job *job, int *fd, bool is_in_burst);
/* To be called after each round of the loop. */
void backlog_advance(struct worker_pool *pool);
/* Those that wait or are being answered. */
uint64_t backlog_length(const struct worker_pool *pool);
void backlog_drop(struct user *user);
