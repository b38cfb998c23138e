#include "proto/util/threads.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>

#define SMALL_STACK_BYTES (256 * KIB)

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (!thread) {
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    }
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started =
        pthread_create(thread ? thread : &(pthread_t){0}, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool thread_join_within(pthread_t thread, int64_t duration)
{
    struct timespec until = timespec_of(clock_ns(CLOCK_REALTIME) + duration);
    return pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT;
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
