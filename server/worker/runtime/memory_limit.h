/*
 * Measures this process's memory, and limits how much more the current job may take: its allowance.
 *
 * libhdf5 can crash, or corrupt its heap, after a refused allocation, and it leaks what it had
 * built. So no allocation in a worker returns NULL: the worker exits at once, and the job is
 * retried. Code that knows a large size in advance compares it with the allowance, and fails the
 * question.
 */
#pragma once

#include "server/jobs/job.h"

bool memory_init(void);
/* Anonymous resident memory, as last measured. */
uint64_t memory_private_bytes(void);
/* Lets the process grow by about this much, and no more. */
void memory_allow(uint64_t bytes);
/* The current job's allowance. */
uint64_t memory_allowance(void);
/*
 * Ends the job's allowance, and fills in the report's memory figures. Unless they must be exact,
 * they may lag by a few quick jobs. What the worker does between jobs is small, and is not refused.
 */
void memory_end_allowance(struct report *report, bool is_exact);
/* Exits, telling the daemon which limit was reached. `size` is 0 if it is unknown. */
_Noreturn void memory_give_up(size_t size);
/* The extent of the heap, resident or not. */
uint64_t memory_heap_bytes(void);

static inline void *memory_require(void *allocation)
{
    if (!allocation)
        memory_give_up(0);
    return allocation;
}
/* Prefaults the heap's newest pages in one call, which is quicker than a fault for each. */
void memory_touch_ahead(void);
