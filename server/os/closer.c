#include "server/os/closer.h"

#include <sys/eventfd.h>

#include "proto/util/threads.h"
#include "proto/util/vector.h"

#define BATCH_FDS 64 /* waking a thread costs more than a close */
#define BATCH_MICROSECONDS 1000
#define MAX_THREADS 1024

static struct {
    struct event *timer, *bell_event;
    int bell; /* an eventfd, rung when `n_closed` reaches `awaited` */
    _Atomic size_t awaited;
    void (*on_closed)(void *context);
    int batch[BATCH_FDS];
    size_t n_batched, n_released, n_closed_at_tick, n_threads;
    bool waited_at_tick;
    _Atomic size_t n_closed;

    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t wake;
    VECTOR(int) queue;
    size_t n_taken; /* items at the front of the queue that threads have taken */
} closer = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

/* Threads take one descriptor at a time, so that a stuck close delays no others. */
static int take_fd(void)
{
    pthread_mutex_lock(&closer.lock);
    while (closer.queue.count == 0)
        pthread_cond_wait(&closer.wake, &closer.lock);
    int fd = closer.queue.items[closer.n_taken++];
    if (closer.n_taken > closer.queue.count / 2) {
        vector_drop_front(&closer.queue, closer.n_taken);
        closer.n_taken = 0;
    }
    pthread_mutex_unlock(&closer.lock);
    return fd;
}

static void *close_for_ever(void *unused)
{
    for (;;) {
        close(take_fd());
        if (++closer.n_closed == closer.awaited)
            eventfd_write(closer.bell, 1);
    }
    return unused;
}

static bool add_thread(void)
{
    bool started = thread_start(NULL, close_for_ever, NULL);
    closer.n_threads += started;
    return started;
}

size_t closer_hurry(void)
{
    if (closer.n_batched == 0)
        return closer.n_released;
    pthread_mutex_lock(&closer.lock);
    vector_append(&closer.queue, closer.batch, closer.n_batched);
    bool queued = !closer.queue.failed;
    closer.queue.failed = false;
    pthread_mutex_unlock(&closer.lock);
    pthread_cond_signal(&closer.wake);
    for (size_t i = 0; !queued && i < closer.n_batched; i++) {
        close(closer.batch[i]);
        closer.n_closed++;
    }
    closer.n_batched = 0;
    return closer.n_released;
}

bool closer_has_closed(size_t ticket)
{
    if (closer.n_closed < ticket && (closer.awaited <= closer.n_closed || ticket < closer.awaited))
        closer.awaited = ticket;
    return closer.n_closed >= ticket;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    closer_hurry();
}

static void on_bell(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    eventfd_read(fd, &(eventfd_t){0});
    closer.on_closed(context);
}

bool closer_start(struct event_base *base, void (*on_closed)(void *context), void *context)
{
    closer.on_closed = on_closed;
    closer.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    closer.timer = evtimer_new(base, on_timer, NULL);
    if (closer.bell >= 0)
        closer.bell_event = event_new(base, closer.bell, EV_READ | EV_PERSIST, on_bell, context);
    return closer.timer && closer.bell_event && event_add(closer.bell_event, NULL) == 0 &&
           add_thread();
}

void closer_stop(void)
{
    closer_hurry();
    if (closer.timer)
        event_free(closer.timer);
    if (closer.bell_event)
        event_free(closer.bell_event);
    closer.timer = closer.bell_event = NULL;
}

void closer_release(int fd)
{
    closer.n_released++;
    closer.batch[closer.n_batched++] = fd;
    if (closer.n_batched == BATCH_FDS)
        closer_hurry();
    else if (closer.n_batched == 1)
        evtimer_add(closer.timer, &(struct timeval){.tv_usec = BATCH_MICROSECONDS});
}

size_t closer_pending(void)
{
    return closer.n_released - closer.n_closed;
}

void closer_tick(void)
{
    pthread_mutex_lock(&closer.lock);
    bool waiting = closer.queue.count > 0;
    pthread_mutex_unlock(&closer.lock);
    size_t n_closed = closer.n_closed;
    if (waiting)
        pthread_cond_broadcast(&closer.wake);
    bool all_stuck = waiting && closer.waited_at_tick && n_closed == closer.n_closed_at_tick;
    for (size_t n = all_stuck ? MIN(closer.n_threads, MAX_THREADS - closer.n_threads) : 0; n > 0;
         n--)
        add_thread();
    closer.waited_at_tick = waiting;
    closer.n_closed_at_tick = n_closed;
}
