#include "server/os/waiting_fd.h"

#include "proto/model/stamp.h"
#include "server/os/closer.h"

#define POLL_MICROSECONDS 5000
#define MOST_PER_POLL 256 /* about a tenth of a millisecond */

static TAILQ_HEAD(, waiting_fd) turns = TAILQ_HEAD_INITIALIZER(turns);
static size_t n_held;
static struct event *timer;

static void schedule_poll(void)
{
    if (n_held > 0 && !evtimer_pending(timer, NULL))
        evtimer_add(timer, &(struct timeval){.tv_usec = POLL_MICROSECONDS});
}

static void look_for_deletions(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    for (size_t n = MIN(n_held, MOST_PER_POLL); n > 0; n--) {
        struct waiting_fd *held = TAILQ_FIRST(&turns);
        TAILQ_REMOVE(&turns, held, in_turn);
        TAILQ_INSERT_TAIL(&turns, held, in_turn);
        if (fd_is_of_deleted_file(held->fd))
            waiting_fd_deinit(held);
    }
    schedule_poll();
}

bool waiting_fds_start(struct event_base *base)
{
    timer = evtimer_new(base, look_for_deletions, NULL);
    return timer != NULL;
}

void waiting_fds_stop(void)
{
    if (timer)
        event_free(timer);
    timer = NULL;
}

void waiting_fd_init(struct waiting_fd *held, int *fd)
{
    *held = (struct waiting_fd){.is_held = true, .fd = *fd};
    *fd = -1;
    TAILQ_INSERT_TAIL(&turns, held, in_turn);
    n_held++;
    schedule_poll();
}

int waiting_fd_take(struct waiting_fd *held)
{
    if (!held->is_held)
        return -1;
    held->is_held = false;
    TAILQ_REMOVE(&turns, held, in_turn);
    n_held--;
    return held->fd;
}

void waiting_fd_deinit(struct waiting_fd *held)
{
    if (held->is_held)
        closer_release(waiting_fd_take(held));
}
