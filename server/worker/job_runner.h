/*
 * Carries out the jobs of server/jobs/job.h, one at a time, and queues a report on each. A job
 * holds its allowance of memory until the report begins.
 */
#pragma once

#include "proto/wire/channel.h"

/* Runs the jobs that have fully arrived. Returns 0, or a negative errno if the worker must stop. */
int run_jobs(struct channel *channel);
/* Whether any byte of the next job has arrived, or the daemon has gone. */
bool job_is_waiting(const struct channel *channel);
