/* The worker's own jobs, as the daemon allows them and hears of them. See server/jobs/job.h. */
#pragma once

#include "server/jobs/job.h"

/* The largest answer of an own job, and the size at which a look-ahead's catalog is full. */
#define OWN_ANSWER_BYTES (16 * KIB)

/* The memory that an own job may take if it starts now. 0 if none may start. */
uint64_t journal_allowance(void);
/* Whether the daemon is so far behind that no own job may start. */
bool journal_is_full(void);

/* Returns where to write the next record. */
struct buffer *journal_begin(void);
void journal_end(void);
/* Nudges the daemon if it should read the journal now. */
void journal_nudge(void);
