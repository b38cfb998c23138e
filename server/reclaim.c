#include "server/reclaim.h"

#include <malloc.h>

#include "server/catalog.h"
#include "server/daemon.h"
#include "server/dispatch.h"
#include "server/log.h"

#define MEASURE_EVERY_BYTES (128 * KIB)
#define TRIM_DIVISOR 10
#define LEAST_CACHE_DIVISOR 32
#define MAX_CLOSES_PER_TRIM 4096
#define REST_TIME (2 * SECOND)

static bool is_worthwhile(const struct daemon *daemon, uint64_t bytes)
{
    return bytes > daemon->options.memory / LEAST_CACHE_DIVISOR;
}

static void trim_own_heap(struct daemon *daemon)
{
    malloc_trim(0);
    budget_measure_self(daemon);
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
    if (worker->n_files == 1 && is_worthwhile(user->daemon, user->cache_bytes))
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
        trim_own_heap(daemon);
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

/* What replacing the worker would gain. Closing its files would take longer, and leave holes. */
static uint64_t idle_bytes(const struct worker *worker, const struct user *claimant)
{
    bool may_go = worker->user == claimant ||
                  (worker->load == 0 && monotonic_ns() - worker->asked_at > REST_TIME);
    uint64_t bytes = worker->memory.private_bytes;
    if (worker->state != WORKER_ACTIVE || !may_go)
        return 0;
    return (bytes - MIN(bytes, worker->newborn_bytes)) / INFLATION;
}

bool reclaim_idle(struct user *user)
{
    struct daemon *daemon = user->daemon;
    uint64_t gain = user->cache_bytes;
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool)
        gain += idle_bytes(worker, user);
    if (!is_worthwhile(daemon, gain))
        return false;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool)
        worker->gives_way |= idle_bytes(worker, user) > MIB;
    if (is_worthwhile(daemon, user->cache_bytes)) {
        cache_shrink_user(user, 0);
        trim_own_heap(daemon);
    }
    return true;
}

static void dismiss_those_that_give_way(struct daemon *daemon)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool) {
        if (worker->gives_way && worker->state == WORKER_ACTIVE) {
            log_line("worker %d is replaced, as a request needs its memory", worker->process.pid);
            daemon->counts.closes[CLOSED_FOR_MEMORY] += worker->n_files;
            pool_dismiss(worker);
        }
    }
}

void reclaim_if_over_budget(struct daemon *daemon)
{
    dismiss_those_that_give_way(daemon);
    uint64_t memory = daemon->options.memory, limit = memory - budget_reserve_bytes(daemon);
    cache_shrink(daemon, memory / 2);
    if (daemon->loop.traffic - daemon->budget.traffic_at_measure > MEASURE_EVERY_BYTES)
        budget_measure_self(daemon);
    uint64_t used = budget_used_bytes(daemon);
    uint64_t kept = used - MIN(daemon->budget.segment_bytes, budget_reserve_bytes(daemon) / 2);
    if (kept <= limit)
        return;
    if (connections_shed_memory(&daemon->connections, used > memory)) {
        budget_measure_self(daemon);
        return;
    }
    struct user *user = heaviest_user(daemon, used > memory);
    if (used > memory && dismiss_sidelined(daemon, user))
        return;
    /* For its size an answer saves far more than an open file, so files go first. */
    if (user && (!shrink_workers(user, kept, limit) || daemon->cache.bytes > memory / 3))
        shrink_cache(user);
}
