/*
 * Starts, watches and withdraws workers, and decides what the death of one means.
 *
 * If a worker crashes, or burns CPU without taking a step, its file is blamed and set aside. A
 * worker that uses no CPU is waiting for a file system, and a slow one that keeps taking steps may
 * finish: both are drained, so that they delay nobody else. If a worker ran short of a resource or
 * was killed from outside, the file is not blamed, and the job is repeated while that can help.
 */
#pragma once

#include "server/pool/pool.h"

/* Starts workers until the user has `wanted_workers`. False if one did not start. */
bool supervisor_fill(struct user *user);
/* Kills a worker, and replaces it if it was in service. Readers are told to retry its jobs. */
void supervisor_dismiss(struct worker *worker);
/* To be called several times a second. */
void supervisor_tick(struct worker_pool *pool, int64_t now);
/* For SIGCHLD. */
void supervisor_reap(struct worker_pool *pool);
/* Ends all workers, and waits a bounded time for them. */
void supervisor_stop(struct worker_pool *pool);
