#include "server/os/link.h"

#include <errno.h>
#include <sys/socket.h>

#include "server/os/closer.h"

#define SPIN_TIME (200 * MICROSECOND)
#define MOST_LOAD_TO_SPIN 2 /* one ask and one look-ahead */
#define FIRST_RETRY_DELAY MILLISECOND
#define LAST_RETRY_DELAY (100 * MILLISECOND)

static void leave_due(struct link *link)
{
    if (link->due)
        TAILQ_REMOVE(&link->loop->due, link, in_due);
    link->due = false;
}

void loop_init(struct loop *loop)
{
    TAILQ_INIT(&loop->due);
    spinner_init(&loop->spinner);
}

/* While requests come in quick succession the loop polls, unless workers need the CPU. */
bool loop_run_round(struct loop *loop, uint64_t load)
{
    bool hurry =
        !TAILQ_EMPTY(&loop->due) || (load <= MOST_LOAD_TO_SPIN && spinner_turn(&loop->spinner));
    if (event_base_loop(loop->base, EVLOOP_ONCE | (hurry ? EVLOOP_NONBLOCK : 0)) < 0)
        return false;
    if (TAILQ_EMPTY(&loop->due))
        return true;
    for (struct link *link; (link = TAILQ_FIRST(&loop->due));) {
        leave_due(link);
        link->on_due(link);
    }
    int64_t now = monotonic_ns();
    spinner_start(&loop->spinner, now - loop->busy_at < 4 * SPIN_TIME ? SPIN_TIME : 0);
    loop->busy_at = now;
    return true;
}

void link_wake(struct link *link)
{
    if (!link->due && link->channel.socket >= 0) {
        TAILQ_INSERT_TAIL(&link->loop->due, link, in_due);
        link->due = true;
    }
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct link *link = context;
    link->readable |= (what & EV_READ) != 0;
    link_wake(link);
}

bool link_init(struct link *link, struct loop *loop, int socket, size_t max_body,
               void (*on_due)(struct link *))
{
    *link = (struct link){.loop = loop, .on_due = on_due, .retry_delay = FIRST_RETRY_DELAY};
    channel_init(&link->channel, socket, max_body, closer_release);
    link->read_event = event_new(loop->base, socket, EV_READ | EV_PERSIST, on_event, link);
    link->write_event = event_new(loop->base, socket, EV_WRITE, on_event, link);
    link->retry_event = evtimer_new(loop->base, on_event, link);
    if (link->read_event && link->write_event && link->retry_event &&
        event_add(link->read_event, NULL) == 0)
        return true;
    link_deinit(link);
    return false;
}

void link_deinit(struct link *link)
{
    struct event **events[] = {&link->read_event, &link->write_event, &link->retry_event};
    for (size_t i = 0; i < LENGTH(events); i++) {
        if (*events[i])
            event_free(*events[i]);
        *events[i] = NULL;
    }
    leave_due(link);
    if (link->channel.socket >= 0) {
        /* Closing a socket also closes the descriptors that are still queued in it. */
        shutdown(link->channel.socket, SHUT_RDWR);
        closer_release(link->channel.socket);
        link->channel.socket = -1;
    }
    channel_deinit(&link->channel);
    closer_hurry(); /* the reader may be about to remove or unmount the files that it has read */
}

void link_defer(struct link *link)
{
    event_active(link->retry_event, EV_TIMEOUT, 0);
}

void link_retry(struct link *link)
{
    if (evtimer_pending(link->retry_event, NULL))
        return;
    evtimer_add(link->retry_event, &(struct timeval){.tv_usec = link->retry_delay / MICROSECOND});
    link->retry_delay = MIN(2 * link->retry_delay, LAST_RETRY_DELAY);
}

void link_watch_input(struct link *link, bool wanted)
{
    if (wanted)
        event_add(link->read_event, NULL);
    else
        event_del(link->read_event);
}

int link_receive(struct link *link)
{
    if (!link->readable)
        return 0;
    link->readable = false;
    link->retry_delay = FIRST_RETRY_DELAY;
    size_t before = link->channel.in.size - link->channel.in_taken;
    int rc = channel_receive(&link->channel);
    link->loop->traffic += link->channel.in.size - before;
    return rc == -EAGAIN ? 0 : rc;
}

int link_flush(struct link *link)
{
    link->loop->traffic += channel_unsent(&link->channel);
    int rc = channel_flush(&link->channel);
    if (rc == -EAGAIN)
        return event_add(link->write_event, NULL) ? -ENOMEM : 0;
    if (rc != -ETOOMANYREFS && rc != -ENOBUFS)
        return rc;
    link_retry(link);
    return 0;
}
