/* How much memory this process has, and how much more it may take. */
#ifndef WORKER_MEMORY_H
#define WORKER_MEMORY_H

#include "server/job.h"

bool memory_init(void);
/* Fills in the report's memory figures. The limits below count from this moment. */
void memory_measure(struct report *report);
/* Lets the process grow by about this much, and no more. */
void memory_allow(uint64_t bytes);
/* What the job in hand was allowed. */
uint64_t memory_allowance(void);
/* Lets it grow by at least this much. */
void memory_allow_at_least(uint64_t bytes);
/* Gives free memory back to the kernel. */
void memory_trim(void);

#endif
