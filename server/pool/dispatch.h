/*
 * The traffic with one worker: jobs go out through a bounded window, and reports come in order.
 * Nothing that a worker says is trusted.
 */
#pragma once

#include "server/pool/pool.h"

/* Sends the jobs that may go now, and any maintenance. False if the worker must be replaced. */
bool dispatch_send(struct worker *worker);
/* Finishes the jobs that were reported. Returns how many, or -1 if the worker must be replaced. */
int dispatch_receive(struct worker *worker);
/* Catches up with all workers' own jobs. It takes no system call, and ends no worker. */
void dispatch_read_journals(struct worker_pool *pool);
/* Gives the worker a line's socket and page, and takes both over. */
bool dispatch_line(struct worker *worker, size_t slot, int socket, int page);
/* Takes the reports that a dead worker left in its socket. */
void dispatch_receive_last(struct worker *worker);
/* Asks for a worker's `sweep` or `trim`, unless one is under way. */
void dispatch_want(struct worker *worker, enum maintenance *task);
