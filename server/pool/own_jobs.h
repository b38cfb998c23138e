/*
 * The jobs that a worker starts by itself. The daemon sets their limits beforehand, and makes a
 * struct job of each start in the journal, so that it is watched, blamed and cached like any other.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Tells the worker how much memory and credit its own jobs may use from now on. */
void own_jobs_set_limits(struct worker *worker);
/* Handles a journal's record of a start. False if it is malformed, or memory ran out. */
bool own_job_start(struct worker *worker, struct cursor *in);
