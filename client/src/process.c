#include "client/src/process.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>

pthread_mutex_t library_mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

unsigned usable_processors(void)
{
    cpu_set_t sets[8];
    return sched_getaffinity(0, sizeof sets, sets) ? 1 : (unsigned)CPU_COUNT_S(sizeof sets, sets);
}

void sleep_ns(int64_t duration)
{
    struct timespec until = timespec_of(monotonic_ns() + MAX(duration, 0));
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

int await_fd(int fd, short events, int64_t deadline)
{
    struct pollfd watched = {.fd = fd, .events = events};
    int64_t left = deadline - monotonic_ns();
    struct timespec timeout = timespec_of(MAX(left, 0));
    return ppoll(&watched, 1, &timeout, NULL) > 0 ? watched.revents : 0;
}
