/* Shares one call's work among threads that end before the call returns. */
#pragma once

#include "client/src/base/client.h"

struct tasks;

/* Runs once on each thread, and takes tasks until tasks_take has no more. */
typedef int task_worker(struct tasks *tasks, void *context);

/* How many threads are worth starting for about this many nanoseconds of work. */
unsigned parallel_width(const h5c_client *client, uint64_t work);
/* The same for work that may prove needless, and so gets only processors that are idle. */
unsigned parallel_width_if_idle(const h5c_client *client, uint64_t work);
/* How many threads are worth starting for tasks that each wait for a file server. */
unsigned parallel_width_to_wait(const h5c_client *client, size_t n_tasks);
/* Returns the first failure's status and cause. The caller is one of the threads. */
int parallel_run(const h5c_client *client, unsigned n_threads, size_t n_tasks, task_worker *worker,
                 void *context);
/* Takes the next range of at most `most` tasks. False when none is left, or one has failed. */
bool tasks_take(struct tasks *tasks, size_t most, size_t *first, size_t *end);
