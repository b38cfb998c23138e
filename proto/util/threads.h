/* Threads that take no signals, and waits that signals do not cut short. */
#pragma once

#include <pthread.h>

#include "proto/util/base.h"

static inline struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

/* If `thread` is NULL, the new thread is detached and has a small stack. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* False if the thread is still running after `duration`. */
bool thread_join_within(pthread_t thread, int64_t duration);
/* How many processors this thread may run on. */
unsigned usable_processors(void);
void sleep_ns(int64_t duration);
/* Waits for poll events. Returns the revents, or 0 at the deadline or after a signal. */
int await_fd(int fd, short events, int64_t deadline);
