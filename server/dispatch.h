/* The traffic with one worker: jobs go out through a bounded window, and reports come in order. */
#ifndef SERVER_DISPATCH_H
#define SERVER_DISPATCH_H

#include "server/pool.h"

/* The `serve` of a worker's link. */
void dispatch_serve(struct link *link);
/* Takes the reports that a dead worker left in its socket. */
void dispatch_drain(struct worker *worker);

/* Takes over the job. */
void dispatch_queue(struct worker *worker, struct job *job);
/* Has the worker close a handle, after the jobs that it has been sent. */
void dispatch_close(struct worker *worker, uint64_t handle_id);
void dispatch_sweep(struct worker *worker);
void dispatch_trim(struct worker *worker);

/* Takes a job from its worker and frees it. One that has been sent must get no report later. */
void dispatch_drop(struct job *job);

#endif
