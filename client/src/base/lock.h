/* The library's one global lock, and its protection against pthread_cancel. */
#pragma once

#include "proto/util/threads.h"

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

/* Defers cancellation to the end of the scope, where it cannot leak locks, threads or files. */
#define DEFER_CANCELLATION                                                                         \
    __attribute__((cleanup(cancellation_restore), unused)) const int cancel_state =                \
        cancellation_disable()
