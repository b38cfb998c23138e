/* A page shared with the daemon, which shows what this worker is doing and that it is making
 * progress. The page outlives a crash, so the daemon can tell which question to blame. */
#pragma once

#include "server/jobs/job.h"

/* Maps and closes WORKER_PROGRESS_FD. */
bool heartbeat_init(void);
struct progress *heartbeat_page(void);
void heartbeat_start_job(void);
void heartbeat_finish_job(void);
/* Counts a step, and notes the index of the question now being answered, or NO_QUESTION. */
void heartbeat_turn_to(uint64_t question);
void heartbeat_note_read(bool raw, uint64_t size, uint64_t file_size);
/* Tells the daemon what ran short, and exits. Safe in a signal handler, and inside malloc. */
_Noreturn void heartbeat_give_up(enum shortage shortage, uint64_t refused_bytes);
