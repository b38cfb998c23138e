/* Shows the daemon what this worker is doing, and that it is getting somewhere. */
#ifndef WORKER_PROGRESS_H
#define WORKER_PROGRESS_H

#include "server/jobs/job.h"

/* Maps and closes WORKER_PROGRESS_FD. */
bool progress_init(void);
void progress_start_job(void);
void progress_finish_job(void);
/* The index of the question that comes now, or NO_QUESTION. */
void progress_turn_to(uint64_t question);
void progress_note_read(bool raw, uint64_t size, uint64_t file_size);
/* Tells the daemon why, and exits. Safe in a signal handler, and inside malloc. */
_Noreturn void progress_give_up(enum shortage shortage, uint64_t refused_bytes);

#endif
