#include "server/worker/runtime/outbox.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/time.h>

#define BATCH_TIME (700 * MICROSECOND)
#define BATCH_BYTES (32 * KIB)
#define RESCUE_TIME (5 * MILLISECOND)

static struct channel *outbox;
static int64_t batch_start;
static atomic_bool working, timer_running;

/* channel_flush may free memory, so a signal handler has to send the bytes itself. */
static void rescue_reports(int signal_number)
{
    (void)signal_number;
    int saved_errno = errno;
    timer_running = false;
    if (working && channel_unsent(outbox) > 0) {
        ssize_t sent = send(outbox->socket, outbox->out.data + outbox->out_sent,
                            channel_unsent(outbox), MSG_NOSIGNAL);
        outbox->out_sent += (size_t)MAX(sent, 0);
    }
    errno = saved_errno;
}

bool outbox_init(struct channel *channel)
{
    outbox = channel;
    /* Without SA_ONSTACK, a signal on a full stack would become a SIGSEGV with no address. */
    struct sigaction action = {.sa_handler = rescue_reports, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigset_t none;
    sigemptyset(&none);
    return sigaction(SIGALRM, &action, NULL) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

int outbox_flush(void)
{
    int rc;
    while ((rc = channel_flush(outbox)) == -ETOOMANYREFS)
        usleep(MILLISECOND / MICROSECOND);
    return rc;
}

void outbox_nudge(void)
{
    channel_begin(outbox);
    channel_end(outbox);
    outbox_flush();
}

int outbox_begin_work(void)
{
    int64_t now = monotonic_ns();
    int rc = 0;
    if (now - batch_start > BATCH_TIME || channel_unsent(outbox) > BATCH_BYTES ||
        outbox->out_fds.count > 0)
        rc = outbox_flush();
    bool holding = channel_unsent(outbox) > 0;
    if (!holding)
        batch_start = now;
    working = true;
    if (holding && !atomic_exchange(&timer_running, true))
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = RESCUE_TIME / MICROSECOND},
                  NULL);
    return rc;
}

void outbox_end_work(void)
{
    working = false;
}
