#include "server/budget.h"

#include <errno.h>
#include <malloc.h>
#include <sys/resource.h>

#include "server/closer.h"
#include "server/daemon.h"
#include "server/log.h"

#define BASE_BYTES (24 * MIB)
#define PSS_LIFETIME SECOND

#define MIN_FDS 64
#define PREPARED_FDS 16384
#define OWN_FDS 24
#define MAX_CONNECTIONS 4096
#define MAX_WORKER_WINDOW 32

uint64_t budget_minimum(uint64_t workers)
{
    return BASE_BYTES + workers * WORKER_BYTES;
}

static size_t raise_fd_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
        return limit.rlim_cur;
    return limit.rlim_max;
}

bool budget_init(struct budget *budget)
{
    size_t max_fds = raise_fd_limit();
    size_t window = MIN(MAX_WORKER_WINDOW, max_fds / 8);
    *budget = (struct budget){
        .statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
        .max_fds = max_fds,
        .max_connections = MIN(MAX_CONNECTIONS, max_fds / 4),
        .worker_window = window,
        /* A window of files can be open ahead of their evictions, with another on its way. */
        .files_per_worker = max_fds - 3 * window - OWN_FDS,
    };
    if (budget->statm < 0) {
        log_line("cannot open /proc/self/statm: %s", strerror(errno));
        return false;
    }
    if (max_fds < MIN_FDS) {
        log_line("the limit of %zu open descriptors is too low: it takes %d", max_fds, MIN_FDS);
        return false;
    }
    /* Once there are threads, each growth of the descriptor table waits for an RCU grace period. */
    int high = fcntl(budget->statm, F_DUPFD_CLOEXEC, (int)MIN(max_fds, PREPARED_FDS) - 1);
    fd_close(&high);
    /* A fixed threshold keeps large buffers out of the heap, so that freeing gives them back. */
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    return true;
}

void budget_deinit(struct budget *budget)
{
    fd_close(&budget->statm);
}

static void measure(int statm, struct footprint *footprint)
{
    char text[128] = "";
    char *field = pread(statm, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    if (!field)
        return;
    uint64_t resident = strtoull(field, &field, 10), shared = strtoull(field, NULL, 10);
    footprint->private_bytes = (resident - shared) * (uint64_t)getpagesize();
    footprint->shared_bytes = shared * (uint64_t)getpagesize();
}

void budget_measure_self(struct daemon *daemon)
{
    daemon->budget.traffic_at_measure = daemon->loop.traffic;
    measure(daemon->budget.statm, &daemon->budget.own);
}

/* The processes all map the same libraries, so those count once. */
uint64_t budget_used_bytes(const struct daemon *daemon)
{
    const struct budget *budget = &daemon->budget;
    uint64_t resident = budget->own.private_bytes, shared = budget->own.shared_bytes;
    const struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool) {
        resident += worker->memory.private_bytes;
        shared = MAX(shared, worker->memory.shared_bytes);
    }
    return (resident + shared) / INFLATION + budget->segment_bytes + daemon->cache.catalog_bytes +
           daemon->connections.n * TALLIES_OFFSET;
}

uint64_t budget_reserve_bytes(const struct daemon *daemon)
{
    return daemon->options.memory / 4;
}

uint64_t budget_connection_share(const struct daemon *daemon)
{
    return budget_reserve_bytes(daemon) / 8;
}

uint64_t budget_catalog_share(const struct daemon *daemon)
{
    return budget_reserve_bytes(daemon) / 2;
}

size_t budget_usual_workers(const struct daemon *daemon)
{
    uint64_t affordable = (daemon->options.memory - BASE_BYTES) / WORKER_BYTES;
    return MAX(daemon->options.workers, MIN(affordable, daemon->budget.max_fds / 4) / 4);
}

static bool segments_are_full(const struct daemon *daemon)
{
    return daemon->budget.segment_bytes > budget_reserve_bytes(daemon) / 2;
}

bool budget_may_give_fd(const struct user *user)
{
    const struct daemon *daemon = user->daemon;
    return !daemon->options.is_shared ||
           (user->n_unread_fds < MIN(daemon->budget.max_fds / 8, MAX_CONNECTIONS) &&
            user->abandoned_bytes < budget_reserve_bytes(daemon));
}

bool budget_segments_are_full(const struct user *user)
{
    const struct daemon *daemon = user->daemon;
    uint64_t share = budget_reserve_bytes(daemon) / 2 / MAX(table_count(&daemon->users), 1);
    return (segments_are_full(daemon) && user->segment_bytes > share) || !budget_may_give_fd(user);
}

/* `margin_divisor` shrinks the room that is kept free. */
static bool has_fds(const struct daemon *daemon, size_t margin_divisor)
{
    size_t max_fds = daemon->budget.max_fds;
    size_t held = OWN_FDS + 2 * daemon->pool.n_active + daemon->connections.n +
                  daemon->connections.n_leftovers + daemon->connections.held_fds +
                  daemon->pool.n_job_fds + closer_backlog();
    return held + MIN(2 * ASK_MAX_QUESTIONS, max_fds / 4) / margin_divisor <= max_fds ||
           held <= max_fds / 2;
}

bool budget_has_fds(const struct user *user)
{
    const struct daemon *daemon = user->daemon;
    size_t n_users = table_count(&daemon->users);
    bool holds_few = n_users > 1 && user->n_fds < daemon->budget.max_fds / 4 / n_users;
    return has_fds(daemon, holds_few ? 4 : 1);
}

void budget_tick(struct daemon *daemon)
{
    budget_measure_self(daemon);
    /* These send no reports, and the others have been allowed the memory that was theirs. */
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool)
        if (worker->state == WORKER_SIDELINED)
            measure(worker->process.statm, &worker->memory);
    if (segments_are_full(daemon))
        connections_shed_memory(&daemon->connections, false);
    while (!has_fds(daemon, 1) && closer_backlog() < daemon->connections.held_fds &&
           connections_shed_fds(&daemon->connections))
        closer_hurry();
}

/* Private bytes are always up to date, so the costly measure is needed only for the rest. */
static uint64_t estimate_pss(struct footprint *footprint, pid_t pid, bool may_measure)
{
    int64_t now = monotonic_ns();
    bool outdated = !footprint->measured_at || now - footprint->measured_at > PSS_LIFETIME;
    uint64_t pss = may_measure && outdated ? process_pss(pid) : 0;
    if (pss > 0) {
        footprint->pss_excess = (int64_t)(pss - footprint->private_bytes);
        footprint->measured_at = now;
    }
    return (uint64_t)MAX(0, (int64_t)footprint->private_bytes + footprint->pss_excess);
}

uint64_t budget_resident_bytes(struct daemon *daemon)
{
    budget_measure_self(daemon);
    if (daemon->options.is_shared) /* the PSS of a confined worker is hidden even from us */
        return budget_used_bytes(daemon);
    uint64_t total = daemon->budget.segment_bytes + daemon->cache.catalog_bytes +
                     estimate_pss(&daemon->budget.own, getpid(), true);
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool) {
        /* A busy worker has moved on from its report, and may hold the lock on its mappings. */
        bool idle = worker->state == WORKER_ACTIVE && worker->load == 0;
        total += estimate_pss(&worker->memory, worker->process.pid, idle);
    }
    return total;
}
