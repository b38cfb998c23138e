/*
 * The memory that a job may take. One that runs short is asked again for as long as it could get
 * more. At first it shares what is free with the other workers. Then it runs exclusively, with all
 * that is free, and one such job at a time. Last, it also gets what idle things hold.
 */
#pragma once

#include "server/pool/job_queue.h"

/* Sets the memory that a job may take if it is sent now, or 0 if it must wait. */
void allowance_set(struct job *job);
/* Has a job that outgrew its allowance asked again. False if there is no more to be had. */
bool allowance_retry(struct job *job);

/* Nothing but the sweep that every worker starts with came before it. */
static inline bool job_had_new_worker(const struct job *job)
{
    return job->number <= 2;
}
