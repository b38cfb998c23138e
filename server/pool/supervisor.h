/*
 * The life of workers: starting them, watching them, withdrawing them, and judging their deaths.
 *
 * A worker that crashes, or burns CPU without taking a step, has its file to blame, which is set
 * aside. One that uses no CPU is waiting for a file system, and one that keeps taking steps may
 * finish: both are drained, so that they hold up nobody else. One that ran short of something, or
 * was killed from outside, says nothing against its file: the job is repeated while that can help.
 */
#pragma once

#include "server/pool/pool.h"

/* Starts workers until the user has those that it wants. False if one did not start. */
bool supervisor_fill(struct user *user);
/* Ends a worker, and replaces it if it was in service. Its jobs are to be asked again. */
void supervisor_dismiss(struct worker *worker);
/* To be called several times a second. */
void supervisor_tick(struct worker_pool *pool, int64_t now);
/* For SIGCHLD. */
void supervisor_reap(struct worker_pool *pool);
/* Ends all workers, and waits a bounded time for them. */
void supervisor_stop(struct worker_pool *pool);
