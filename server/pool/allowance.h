/*
 * The memory that a job may take. A job that runs short is retried while more can be had. The first
 * try shares the free memory with the other workers. The second is exclusive: it gets all free
 * memory, and only one such job runs at a time. The last also evicts idle files and answers.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Sets the memory that a job may take if it is sent now, or 0 if the job must wait. */
void allowance_set(struct job *job);
/* What a worker's own jobs may take together. They get none while memory is short. */
uint64_t allowance_for_own_jobs(const struct worker *worker);
/* Tells the reader to retry a job that outgrew its allowance. False if no more can be had. */
bool allowance_retry(struct job *job);

/* Whether the job was its worker's first, apart from the sweep that every worker starts with. */
static inline bool job_had_new_worker(const struct job *job)
{
    return job->number <= 2;
}
