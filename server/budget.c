#include "server/budget.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "server/catalog.h"
#include "server/closer.h"
#include "server/daemon.h"
#include "server/dispatch.h"
#include "server/log.h"

#define BASE_BYTES (24 * MIB)
#define WORKER_BYTES (8 * MIB)
#define MEASURE_EVERY_BYTES (128 * KIB)
#define PSS_LIFETIME SECOND
#define HUNGRY_PATIENCE (100 * MILLISECOND)
#define TRIM_DIVISOR 10
#define LEAST_CACHE_DIVISOR 32
#define MAX_CLOSES_PER_TRIM 4096

#define MIN_FDS 64
#define PREPARED_FDS 16384
#define OWN_FDS 24
#define MAX_CONNECTIONS 4096
#define MAX_WORKER_WINDOW 32

#ifdef H5C_SANITIZED
#define INFLATION 8 /* shadow memory, red zones, and freed blocks that are held back */
#else
#define INFLATION 1
#endif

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

static void measure_self(struct daemon *daemon)
{
    daemon->budget.traffic_at_measure = daemon->loop.traffic;
    measure(daemon->budget.statm, &daemon->budget.own);
}

/* They send no reports, and the others have been allowed the memory that was theirs to take. */
static void measure_sidelined(struct pool *pool)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, in_pool) {
        if (worker->state != WORKER_SIDELINED)
            continue;
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/statm", worker->process.pid);
        int statm = open(path, O_RDONLY | O_CLOEXEC);
        measure(statm, &worker->memory);
        fd_close(&statm);
    }
}

/* The processes all map the same libraries, so those count once. */
static uint64_t used_bytes(const struct daemon *daemon)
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

static uint64_t reserve_bytes(const struct daemon *daemon)
{
    return daemon->options.memory / 4;
}

/* The most that the worker may be taking for a job that it has been sent. */
static uint64_t promised_to(const struct worker *worker, uint64_t least)
{
    const struct job *job;
    TAILQ_FOREACH (job, &worker->sent, in_worker)
        least = MAX(least, job->allowance);
    return least;
}

static bool has_hungry_before(const struct worker *worker, const struct job *later)
{
    const struct job *job;
    TAILQ_FOREACH (job, &worker->waiting, in_worker)
        if (job->hungry)
            return job->serial < later->serial;
    return false;
}

/* Hungry jobs take turns. One that has to wait for ordinary jobs first tries what those leave. */
static void allow_hungry(const struct pool *pool, struct job *job, uint64_t free_bytes,
                         uint64_t least)
{
    uint64_t promised = 0;
    const struct worker *worker;
    job->allowance = 0;
    job->has_all = true;
    TAILQ_FOREACH (worker, &pool->workers, in_pool) {
        if (worker == job->worker || worker->state != WORKER_ACTIVE)
            continue;
        if (has_hungry_before(worker, job))
            return;
        promised += promised_to(worker, least);
        job->has_all &= promised_to(worker, least) == least;
    }
    uint64_t left = free_bytes - MIN(promised, free_bytes);
    if (job->has_all || (left > free_bytes / 4 && monotonic_ns() - job->asked_at > HUNGRY_PATIENCE))
        job->allowance = left;
}

/* Workers share what is free. While a hungry job is about, the others get by on the least. */
void budget_allow(const struct daemon *daemon, struct job *job)
{
    uint64_t memory = daemon->options.memory, n_workers = MAX(daemon->pool.n_active, 1);
    uint64_t free_bytes = MAX(memory - MIN(memory, used_bytes(daemon)), reserve_bytes(daemon) / 2);
    uint64_t least = reserve_bytes(daemon) / 2 / n_workers;
    if (job->hungry)
        allow_hungry(&daemon->pool, job, free_bytes, least);
    else
        job->allowance = daemon->pool.n_hungry_jobs > 0 ? least : free_bytes / n_workers;
}

uint64_t budget_connection_share(const struct daemon *daemon)
{
    return reserve_bytes(daemon) / 8;
}

uint64_t budget_catalog_share(const struct daemon *daemon)
{
    return reserve_bytes(daemon) / 2;
}

size_t budget_usual_workers(const struct daemon *daemon)
{
    uint64_t affordable = (daemon->options.memory - BASE_BYTES) / WORKER_BYTES;
    return MAX(daemon->options.workers, MIN(affordable, daemon->budget.max_fds / 4) / 4);
}

static bool segments_are_full(const struct daemon *daemon)
{
    return daemon->budget.segment_bytes > reserve_bytes(daemon) / 2;
}

bool budget_may_give_fd(const struct user *user)
{
    const struct daemon *daemon = user->daemon;
    return !daemon->options.is_shared ||
           (user->n_unread_fds < MIN(daemon->budget.max_fds / 8, MAX_CONNECTIONS) &&
            user->abandoned_bytes < reserve_bytes(daemon));
}

bool budget_segments_are_full(const struct user *user)
{
    const struct daemon *daemon = user->daemon;
    uint64_t share = reserve_bytes(daemon) / 2 / MAX(table_count(&daemon->users), 1);
    return (segments_are_full(daemon) && user->segment_bytes > share) || !budget_may_give_fd(user);
}

/* `margin_divisor` shrinks the room that is kept free. */
static bool has_fds(const struct daemon *daemon, size_t margin_divisor)
{
    size_t max_fds = daemon->budget.max_fds;
    size_t held = OWN_FDS + daemon->pool.n_active + daemon->connections.n +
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

bool budget_is_worth_freeing(const struct daemon *daemon, uint64_t bytes)
{
    return bytes > daemon->options.memory / LEAST_CACHE_DIVISOR;
}

void budget_trim_self(struct daemon *daemon)
{
    malloc_trim(0);
    measure_self(daemon);
}

static bool is_trimming(const struct worker *worker)
{
    return worker->trim == CHORE_WANTED || worker->trim == CHORE_SENT;
}

static bool can_shrink(const struct worker *worker)
{
    if (worker->state != WORKER_ACTIVE || is_trimming(worker))
        return false;
    /* A last file that fills a worker is costly to open again, so answers go before it. */
    const struct user *user = worker->user;
    if (worker->n_files == 1 && budget_is_worth_freeing(user->daemon, user->cache_bytes))
        return false;
    bool fat = worker->memory.private_bytes > worker->newborn_bytes + WORKER_BYTES * INFLATION;
    return worker->n_files > 0 || (fat && (worker->trim != CHORE_DONE || worker->load == 0));
}

static void shrink_worker(struct worker *worker)
{
    if (worker->n_files == 0 && worker->trim == CHORE_DONE) {
        log_line("worker %d holds memory with no file open, and is replaced", worker->process.pid);
        pool_dismiss(worker);
        return;
    }
    size_t n = divide_up(worker->n_files, TRIM_DIVISOR);
    handles_evict(worker->user, worker, MIN(n, MAX_CLOSES_PER_TRIM), CLOSED_FOR_MEMORY);
    dispatch_trim(worker);
}

static void shrink_cache(struct user *user)
{
    struct daemon *daemon = user->daemon;
    /* They only copy what the answers say. */
    if (daemon->cache.n_catalogs > 0) {
        catalog_free(TAILQ_FIRST(&daemon->cache.catalogs));
        return;
    }
    uint64_t before = user->cache_bytes;
    cache_shrink_user(user, before - divide_up(before, TRIM_DIVISOR));
    if (before - user->cache_bytes >= MEASURE_EVERY_BYTES)
        budget_trim_self(daemon);
}

/* The part of a user's workers in getting under `limit`. False if they have nothing to give. */
static bool shrink_workers(const struct user *user, uint64_t used, uint64_t limit)
{
    uint64_t promised = 0;
    struct worker *worker, *fattest = NULL;
    TAILQ_FOREACH (worker, &user->daemon->pool.workers, in_pool) {
        if (worker->user != user)
            continue;
        if (worker->state == WORKER_DISMISSED || worker->state == WORKER_LOST)
            promised += worker->memory.private_bytes;
        else if (worker->state == WORKER_ACTIVE && is_trimming(worker))
            promised += worker->memory.private_bytes / TRIM_DIVISOR;
        else if (can_shrink(worker) &&
                 (!fattest || worker->memory.private_bytes > fattest->memory.private_bytes))
            fattest = worker;
    }
    if (fattest && used > limit + promised / INFLATION)
        shrink_worker(fattest);
    return fattest || promised > 0;
}

/* The user that could give back the most, or NULL if none has anything. */
static struct user *heaviest_user(const struct daemon *daemon, bool urgent)
{
    FOREACH_USER (user, &daemon->users)
        user->weight = TAILQ_EMPTY(&user->by_age) ? 0 : user->cache_bytes;
    const struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool) {
        uint64_t bytes = worker->memory.private_bytes;
        if (worker->n_files > 0 || is_trimming(worker) || can_shrink(worker) ||
            (urgent && worker->state == WORKER_SIDELINED))
            worker->user->weight += 1 + (bytes - MIN(bytes, worker->newborn_bytes)) / INFLATION;
    }
    return users_take_heaviest(&daemon->users);
}

static bool dismiss_sidelined(struct daemon *daemon, const struct user *user)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool) {
        if (worker->user == user && worker->state == WORKER_SIDELINED) {
            log_line("worker %d is killed, as its long job holds memory that others need",
                     worker->process.pid);
            pool_dismiss(worker);
            return true;
        }
    }
    return false;
}

void budget_enforce(struct daemon *daemon)
{
    uint64_t memory = daemon->options.memory, limit = memory - reserve_bytes(daemon);
    cache_shrink(daemon, memory / 2);
    if (daemon->loop.traffic - daemon->budget.traffic_at_measure > MEASURE_EVERY_BYTES)
        measure_self(daemon);
    uint64_t used = used_bytes(daemon);
    uint64_t kept = used - MIN(daemon->budget.segment_bytes, reserve_bytes(daemon) / 2);
    if (kept <= limit)
        return;
    if (connections_shed_memory(&daemon->connections, used > memory)) {
        measure_self(daemon);
        return;
    }
    struct user *user = heaviest_user(daemon, used > memory);
    if (used > memory && dismiss_sidelined(daemon, user))
        return;
    /* For its size an answer saves far more than an open file, so files go first. */
    if (user && (!shrink_workers(user, kept, limit) || daemon->cache.bytes > memory / 3))
        shrink_cache(user);
}

void budget_tick(struct daemon *daemon)
{
    measure_self(daemon);
    measure_sidelined(&daemon->pool);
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
    measure_self(daemon);
    if (daemon->options.is_shared) /* the PSS of a confined worker is hidden even from us */
        return used_bytes(daemon);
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
