#include "server/daemon.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "server/catalog.h"
#include "server/closer.h"
#include "server/dispatch.h"
#include "server/log.h"
#include "server/reclaim.h"
#include "server/spawner.h"
#include "server/staffing.h"
#include "server/watchdog.h"

#define TICK_MICROSECONDS 200000
#define SWEEP_INTERVAL (2 * SECOND)
#define TALLY_INTERVAL SECOND
#define ACCEPTS_PER_ROUND 8
#define SPIN_TIME (50 * MICROSECOND)

static void accept_some(struct daemon *daemon)
{
    for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
        int socket = accept4(daemon->listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            /* With no descriptor to be had, the socket stays readable. The next tick resumes. */
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                event_del(daemon->events[EVENT_ACCEPT]);
            return;
        }
        connection_accept(daemon, socket);
    }
}

static void on_accept(evutil_socket_t fd, short what, void *daemon)
{
    (void)fd, (void)what;
    accept_some(daemon);
}

static void sweep(struct daemon *daemon, int64_t now)
{
    daemon->swept_at = now;
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool)
        if (worker->n_files > 0)
            dispatch_sweep(worker);
}

static void exit_if_idle(struct daemon *daemon, int64_t now)
{
    const struct connections *connections = &daemon->connections;
    int64_t patience = (int64_t)daemon->options.idle_exit;
    bool is_reachable = daemon->listener->named || daemon->listener->inherited;
    if (patience == 0 || connections->n > 0 ||
        (is_reachable && now - connections->last_left_at < patience))
        return;
    /* Readers that got in before the name went are still served. */
    listener_unlink(daemon->listener);
    accept_some(daemon);
    daemon->stopping |= connections->n == 0;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct daemon *daemon = context;
    int64_t now = monotonic_ns();
    event_add(daemon->events[EVENT_ACCEPT], NULL);
    closer_tick();
    watchdog_tick(daemon, now);
    staffing_tick(daemon, now);
    budget_tick(daemon);
    catalogs_expire(&daemon->cache, now);
    connections_tick(&daemon->connections, now);
    if (daemon->options.idle_close > 0)
        handles_close_unused_since(&daemon->handles, now - (int64_t)daemon->options.idle_close);
    if (now - daemon->swept_at >= SWEEP_INTERVAL)
        sweep(daemon, now);
    if (now - daemon->tallied_at >= TALLY_INTERVAL) {
        daemon->tallied_at = now;
        tallies_collect_all(daemon, NULL);
    }
    users_forget_idle(&daemon->users);
    exit_if_idle(daemon, now);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)what;
    struct daemon *daemon = context;
    if (signal == SIGCHLD)
        pool_reap(&daemon->pool);
    else
        daemon_stop(daemon);
}

static bool add_events(struct daemon *daemon)
{
    struct event_base *base = daemon->loop.base;
    struct event **events = daemon->events;
    events[EVENT_ACCEPT] =
        event_new(base, daemon->listener->socket, EV_READ | EV_PERSIST, on_accept, daemon);
    events[EVENT_TICK] = event_new(base, -1, EV_PERSIST, on_tick, daemon);
    events[EVENT_SIGTERM] = evsignal_new(base, SIGTERM, on_signal, daemon);
    events[EVENT_SIGINT] = evsignal_new(base, SIGINT, on_signal, daemon);
    events[EVENT_SIGCHLD] = evsignal_new(base, SIGCHLD, on_signal, daemon);
    const struct timeval tick = {.tv_usec = TICK_MICROSECONDS};
    for (int i = 0; i < N_DAEMON_EVENTS; i++)
        if (!events[i] || event_add(events[i], i == EVENT_TICK ? &tick : NULL))
            return false;
    return true;
}

struct daemon *daemon_new(const struct options *options, struct listener *listener)
{
    struct daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon) {
        log_line("out of memory");
        return NULL;
    }
    daemon->options = *options;
    daemon->listener = listener;
    daemon->started_at = daemon->swept_at = daemon->connections.last_left_at = monotonic_ns();
    TAILQ_INIT(&daemon->loop.due);
    TAILQ_INIT(&daemon->connections.all);
    TAILQ_INIT(&daemon->pool.workers);
    TAILQ_INIT(&daemon->handles.by_age);
    TAILQ_INIT(&daemon->cache.versions);
    TAILQ_INIT(&daemon->cache.catalogs);
    if (budget_init(&daemon->budget)) {
        daemon->loop.base = event_base_new();
        if (daemon->loop.base && add_events(daemon) && closer_start(daemon->loop.base))
            return daemon;
        log_line("cannot set up the event loop and its threads");
    }
    daemon_free(daemon);
    return NULL;
}

void daemon_free(struct daemon *daemon)
{
    if (!daemon)
        return;
    daemon_stop(daemon);
    connections_close(&daemon->connections);
    pool_stop(&daemon->pool);
    cache_shrink(daemon, 0);
    FOREACH_USER (user, &daemon->users)
        user->wanted_workers = 0;
    users_forget_idle(&daemon->users);
    closer_stop();
    for (int i = 0; i < N_DAEMON_EVENTS; i++)
        if (daemon->events[i])
            event_free(daemon->events[i]);
    if (daemon->loop.base)
        event_base_free(daemon->loop.base);
    budget_deinit(&daemon->budget);
    parser_deinit(&daemon->parser);
    free(daemon);
}

void daemon_stop(struct daemon *daemon)
{
    listener_unlink(daemon->listener);
    daemon->stopping = true;
}

static void log_start(const struct daemon *daemon)
{
    const struct options *options = &daemon->options;
    log_line("%s listening on %s (workers: %" PRIu64 ", files: %" PRIu64 ", memory: %" PRIu64 "M)",
             H5C_VERSION_STRING, daemon->listener->address.sun_path, options->workers,
             options->max_files, options->memory / MIB);
    uint64_t room = options->workers * daemon->budget.files_per_worker;
    if (room < options->max_files)
        log_line("the descriptor limit of %zu leaves room for only %" PRIu64 " open files",
                 daemon->budget.max_fds, room);
}

/*
 * Waking a sleeping CPU takes longer than answering from the cache. So while requests follow each
 * other closely the loop polls for the next, unless a worker has a better use for the CPU.
 */
int daemon_run(struct daemon *daemon)
{
    if (!spawner_start(daemon->options.is_shared)) {
        log_line("cannot start the thread that starts workers");
        return EXIT_FAILURE;
    }
    if (!staffing_start(daemon))
        return EXIT_FAILURE;
    log_start(daemon);
    sd_notify(0, "READY=1");
    bool may_spin = usable_cpus() > 1;
    int64_t busy_at = 0, spin_until = 0;
    while (!daemon->stopping) {
        bool spin = daemon->pool.n_jobs == 0 && monotonic_ns() < spin_until;
        if (spin)
            sched_yield(); /* the reader that was just answered may be waiting for this CPU */
        bool hurry = spin || !TAILQ_EMPTY(&daemon->loop.due);
        if (event_base_loop(daemon->loop.base, EVLOOP_ONCE | (hurry ? EVLOOP_NONBLOCK : 0)) < 0) {
            log_line("the event loop failed: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        bool busy = !TAILQ_EMPTY(&daemon->loop.due);
        loop_serve_due(&daemon->loop);
        reclaim_if_over_budget(daemon);
        if (busy && may_spin) {
            int64_t now = monotonic_ns();
            spin_until = now - busy_at < 4 * SPIN_TIME ? now + SPIN_TIME : 0;
            busy_at = now;
        }
    }
    sd_notify(0, "STOPPING=1");
    return EXIT_SUCCESS;
}
