/*
 * How much memory this process has, and how much more the job in hand may take: its allowance.
 *
 * libhdf5 can crash, or corrupt its heap, after a refused allocation, and it leaks what it had
 * built. So no allocation in a worker fails: it exits there and then, and the daemon repeats the
 * job. Code that knows a large size beforehand compares it with the allowance, and declines.
 */
#pragma once

#include "server/jobs/job.h"

bool memory_init(void);
/* Fills in the report's memory figures. The limits below count from this moment. */
void memory_measure(struct report *report);
/* Lets the process grow by about this much, and no more. */
void memory_allow(uint64_t bytes);
/* What the job in hand was allowed. */
uint64_t memory_allowance(void);
/* Ends the job's allowance. What the worker does between jobs is small, and is not refused. */
void memory_end_allowance(void);
/* Exits, naming the limit that stood in the way. `size` is 0 if it is unknown. */
_Noreturn void memory_give_up(size_t size);
/* The extent of the heap, resident or not. */
uint64_t memory_heap_bytes(void);

static inline void *memory_require(void *allocation)
{
    if (!allocation)
        memory_give_up(0);
    return allocation;
}
/* Fills in the heap's newest pages at once, which is quicker than a fault for each. */
void memory_touch_ahead(void);
