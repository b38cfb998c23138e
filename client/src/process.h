/* The library as a guest in somebody's process: its one lock, its threads and its waits. */
#ifndef CLIENT_PROCESS_H
#define CLIENT_PROCESS_H

#include <pthread.h>

#include "proto/base.h"

/* Guards the caches, descriptors and connections of all clients. Never held across a wait. */
extern pthread_mutex_t library_mutex;

static inline void library_lock(void)
{
    pthread_mutex_lock(&library_mutex);
}

static inline void library_unlock(void)
{
    pthread_mutex_unlock(&library_mutex);
}

static inline struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

static inline int cancellation_disable(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void cancellation_restore(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}

/* Until the end of the scope. A thread that ended there would leave locks, helpers and files. */
#define DEFER_CANCELLATION                                                                         \
    __attribute__((cleanup(cancellation_restore), unused)) const int cancel_state =                \
        cancellation_disable()

/* Starts a thread that takes none of the program's signals. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* How many processors this thread may run on. */
unsigned usable_processors(void);
void sleep_ns(int64_t duration);
/* Waits for poll events. Returns those that came, or 0 at the deadline or after a signal. */
int await_fd(int fd, short events, int64_t deadline);

#endif
