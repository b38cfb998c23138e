#include "server/daemon.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>

#include "server/cache/catalogs.h"
#include "server/os/closer.h"
#include "server/os/log.h"
#include "server/os/waiting_fd.h"
#include "server/pool/background_queue.h"
#include "server/pool/handles.h"
#include "server/pool/reclaim.h"
#include "server/pool/scheduler.h"
#include "server/pool/supervisor.h"
#include "server/session/admission.h"
#include "server/setup/inheritance.h"
#include "server/setup/service_manager.h"

#define TICK_MICROSECONDS 200000
#define COLLECT_INTERVAL SECOND
#define ACCEPTS_PER_ROUND 8

enum daemon_event {
    EVENT_ACCEPT,
    EVENT_TICK,
    EVENT_SIGTERM,
    EVENT_SIGINT,
    EVENT_SIGCHLD,
    N_DAEMON_EVENTS
};

struct daemon {
    const struct options *options;
    struct listener *listener;
    struct event *events[N_DAEMON_EVENTS];
    int64_t collected_at;
    struct loop loop;
    struct budget budget;
    struct answer_cache cache;
    struct worker_pool pool;
    struct sessions sessions;
};

static void accept_some(struct daemon *daemon)
{
    for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
        int socket = accept4(daemon->listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            /* Out of descriptors, the socket stays readable: pause until the next tick. */
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                event_del(daemon->events[EVENT_ACCEPT]);
            return;
        }
        admission_accept(&daemon->sessions, socket);
    }
}

static void on_accept(evutil_socket_t fd, short what, void *daemon)
{
    (void)fd, (void)what;
    accept_some(daemon);
}

static void exit_if_idle(struct daemon *daemon, int64_t now)
{
    int64_t patience = (int64_t)daemon->options->idle_exit;
    bool is_reachable = daemon->listener->named || daemon->listener->inherited;
    if (patience == 0 || daemon->budget.held.connections > 0 ||
        (is_reachable && now - daemon->sessions.last_left_at < patience))
        return;
    /* Readers that connected before the socket was unlinked are still answered. */
    listener_unlink(daemon->listener);
    accept_some(daemon);
    daemon->loop.stopping |= daemon->budget.held.connections == 0;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct daemon *daemon = context;
    int64_t now = monotonic_ns();
    event_add(daemon->events[EVENT_ACCEPT], NULL);
    closer_tick();
    supervisor_tick(&daemon->pool, now);
    scheduler_tick(&daemon->pool, now);
    pool_measure_self(&daemon->pool);
    catalogs_expire(&daemon->cache, now);
    store_tick(daemon->cache.store, now);
    admission_tick(&daemon->sessions, now);
    handles_close_idle(&daemon->pool, now);
    chunk_caches_tick(&daemon->pool.chunks, now);
    reclaim_chunks(&daemon->pool);
    if (now - daemon->collected_at >= COLLECT_INTERVAL) {
        daemon->collected_at = now;
        sessions_collect_hits(&daemon->sessions, NULL);
    }
    users_forget_idle(&daemon->pool.users);
    exit_if_idle(daemon, now);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)what;
    struct daemon *daemon = context;
    if (signal == SIGCHLD)
        supervisor_reap(&daemon->pool);
    else
        sessions_stop(&daemon->sessions);
}

static void on_progress(void *sessions)
{
    admission_resume(sessions);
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
    daemon->options = options;
    daemon->listener = listener;
    loop_init(&daemon->loop);
    size_t max_fds = inheritance_lift_fd_limit();
    budget_init(&daemon->budget, options->memory, max_fds, options->is_shared);
    answer_cache_init(&daemon->cache, &daemon->budget);
    sessions_init(&daemon->sessions, &daemon->pool, listener);
    if (pool_init(&daemon->pool, options, &daemon->loop, &daemon->budget, &daemon->cache) &&
        max_fds) {
        daemon->loop.base = event_base_new();
        if (daemon->loop.base)
            daemon->cache.store = store_new(options, &daemon->budget, daemon->loop.base,
                                            on_progress, &daemon->sessions);
        if (daemon->cache.store && add_events(daemon) &&
            closer_start(daemon->loop.base, on_progress, &daemon->sessions) &&
            waiting_fds_start(daemon->loop.base))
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
    sessions_deinit(&daemon->sessions);
    FOREACH_USER (user, &daemon->pool.users)
        background_drop(user);
    supervisor_stop(&daemon->pool);
    store_free(daemon->cache.store);
    pool_deinit(&daemon->pool);
    answer_cache_deinit(&daemon->cache);
    account_close(&daemon->budget.held);
    waiting_fds_stop();
    closer_stop();
    for (int i = 0; i < N_DAEMON_EVENTS; i++)
        if (daemon->events[i])
            event_free(daemon->events[i]);
    if (daemon->loop.base)
        event_base_free(daemon->loop.base);
    parser_deinit(&daemon->loop.parser);
    free(daemon);
}

static void log_start(const struct daemon *daemon)
{
    const struct options *options = daemon->options;
    log_line("%s listening on %s (workers: %" PRIu64 ", files: %" PRIu64 ", memory: %" PRIu64
             "M, libhdf5: %s)",
             H5C_VERSION_STRING, daemon->listener->address.sun_path, options->local_workers,
             options->max_files, options->memory / MIB, options->hdf5_version);
}

/* Disconnects a reader that holds too much memory before evicting anything cached. */
static void keep_within_memory(struct daemon *daemon)
{
    enum memory_pressure pressure = reclaim_assess(&daemon->pool);
    if (pressure == PRESSURE_NONE)
        return;
    bool is_urgent = pressure == PRESSURE_URGENT;
    if (admission_shed_memory(&daemon->sessions, is_urgent) ||
        (is_urgent && store_shed(daemon->cache.store)))
        pool_measure_self(&daemon->pool);
    else
        reclaim_step(&daemon->pool, pressure);
}

int daemon_run(struct daemon *daemon)
{
    if (!process_start_spawner(daemon->options->is_shared)) {
        log_line("cannot start the thread that starts workers");
        return EXIT_FAILURE;
    }
    if (!store_start(daemon->cache.store)) {
        log_line("cannot start the store's thread");
        return EXIT_FAILURE;
    }
    if (!scheduler_start(&daemon->pool))
        return EXIT_FAILURE;
    if (!getenv(QUIET_START_VARIABLE))
        log_start(daemon);
    service_manager_notify("READY=1");
    while (!daemon->loop.stopping) {
        /* Do not poll during background asks: that would take CPU time from the program. */
        uint64_t load =
            background_length(&daemon->pool) > 0 ? UINT64_MAX : daemon->budget.held.load;
        if (!loop_run_round(&daemon->loop, load)) {
            log_line("the event loop failed: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        keep_within_memory(daemon);
        background_advance(&daemon->pool);
    }
    service_manager_notify("STOPPING=1");
    return EXIT_SUCCESS;
}
