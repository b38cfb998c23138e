#include "server/pool/reclaim.h"

#include "server/cache/catalogs.h"
#include "server/os/log.h"
#include "server/pool/dispatch.h"
#include "server/pool/handles.h"
#include "server/pool/supervisor.h"

#define MEASURE_EVERY_BYTES (128 * KIB) /* of traffic, or of freed answers */
#define TRIM_DIVISOR 10 /* a step frees only a tenth, since its gain is measured afterwards */
#define MAX_CLOSES_PER_TRIM 4096

static bool is_trimming(const struct worker *worker)
{
    return worker->trim == MAINTENANCE_WANTED || worker->trim == MAINTENANCE_SENT;
}

static bool can_shrink(const struct worker *worker)
{
    if (worker->state != WORKER_ACTIVE || is_trimming(worker))
        return false;
    /* A single file that fills a worker is costly to reopen, so evict answers first. */
    const struct user *user = worker->user;
    if (worker->held.open_files == 1 && pool_is_worth_freeing(user->pool, user->held.cache_bytes))
        return false;
    bool is_large =
        worker->process.private_bytes > worker->baseline_bytes + WORKER_BYTES * INFLATION;
    return worker->held.open_files > 0 ||
           (is_large && (worker->trim != MAINTENANCE_DONE || worker->held.load == 0));
}

static void shrink_worker(struct worker *worker)
{
    if (worker->held.open_files == 0 && worker->trim == MAINTENANCE_DONE) {
        log_line("worker %d holds memory with no file open, and is replaced", worker->process.pid);
        supervisor_dismiss(worker);
        return;
    }
    size_t n = divide_up(worker->held.open_files, TRIM_DIVISOR);
    handles_evict(worker->user, worker, MIN(n, MAX_CLOSES_PER_TRIM), CLOSED_FOR_MEMORY);
    dispatch_want(worker, &worker->trim);
}

static void shrink_cache(struct user *user)
{
    /* Free catalogs first: they are only copies of cached answers. */
    struct shared_catalog *catalog = TAILQ_FIRST(&user->pool->cache->catalogs);
    if (catalog) {
        catalog_free(catalog);
        return;
    }
    uint64_t before = user->held.cache_bytes;
    partition_shrink(&user->cache, before - divide_up(before, TRIM_DIVISOR));
    if (before - user->held.cache_bytes >= MEASURE_EVERY_BYTES)
        pool_trim_self(user->pool);
}

/* How far `used` reaches into the reserve, not counting segments within their share of it. */
static uint64_t excess_bytes(const struct budget *budget, uint64_t used)
{
    uint64_t limit =
        budget->memory - budget->reserve + MIN(budget->held.segment_bytes, budget->segment_share);
    return used - MIN(used, limit);
}

/* Shrinks the user's largest worker, unless shrinking under way will already free `excess`. False
 * if the user's workers have nothing to free. */
static bool shrink_workers(const struct user *user, uint64_t excess)
{
    uint64_t promised = 0;
    struct worker *largest = NULL;
    FOREACH (worker, &user->pool->workers, in_pool) {
        if (worker->user != user)
            continue;
        if (!worker_is_alive(worker))
            promised += worker->process.private_bytes;
        else if (worker->state == WORKER_ACTIVE && is_trimming(worker))
            promised += worker->process.private_bytes / TRIM_DIVISOR;
        else if (can_shrink(worker) &&
                 (!largest || worker->process.private_bytes > largest->process.private_bytes))
            largest = worker;
    }
    if (largest && excess > promised / INFLATION)
        shrink_worker(largest);
    return largest || promised > 0;
}

static void weigh_answers(const struct worker_pool *pool)
{
    FOREACH_USER (user, &pool->users)
        user->weight = TAILQ_EMPTY(&user->cache.by_age) ? 0 : user->held.cache_bytes;
}

/* The user that could give back the most, or NULL if none has anything. */
static struct user *heaviest_user(const struct worker_pool *pool, bool urgent)
{
    weigh_answers(pool);
    FOREACH (worker, &pool->workers, in_pool)
        if (worker->held.open_files > 0 || is_trimming(worker) || can_shrink(worker) ||
            (urgent && worker->state == WORKER_DRAINING))
            worker->user->weight += 1 + worker_growth(worker);
    return users_take_heaviest(&pool->users);
}

static bool dismiss_draining(const struct user *user)
{
    FOREACH (worker, &user->pool->workers, in_pool) {
        if (worker->user == user && worker->state == WORKER_DRAINING) {
            log_line("worker %d is killed, as its long job holds memory that others need",
                     worker->process.pid);
            supervisor_dismiss(worker);
            return true;
        }
    }
    return false;
}

void reclaim_step(struct worker_pool *pool, enum memory_pressure pressure)
{
    const struct budget *budget = pool->budget;
    struct user *user = heaviest_user(pool, pressure == PRESSURE_URGENT);
    if (!user || (pressure == PRESSURE_URGENT && dismiss_draining(user)))
        return;
    /* Byte for byte, an answer saves far more time than an open file, so evict files first. */
    if (!shrink_workers(user, excess_bytes(budget, pool_used_bytes(pool))) ||
        budget->held.cache_bytes > budget->memory / 3)
        shrink_cache(user);
}

/* Evicts answers of the users who have the most, until all users together hold at most `bytes`. */
static void cap_answers(const struct worker_pool *pool, uint64_t bytes)
{
    const struct account *all = &pool->budget->held;
    while (all->cache_bytes > bytes) {
        weigh_answers(pool);
        struct user *user = users_take_heaviest(&pool->users);
        if (!user)
            return;
        uint64_t step = MIN(all->cache_bytes - bytes, divide_up(user->held.cache_bytes, 8));
        partition_shrink(&user->cache, user->held.cache_bytes - step);
    }
}

void reclaim_chunks(struct worker_pool *pool)
{
    const struct budget *budget = pool->budget;
    uint64_t limit = budget->memory - budget->reserve, used = pool_used_bytes(pool);
    pool->used_at_sharing = used;
    /* An exclusive job is promised all the memory that files and answers leave. */
    chunk_caches_allow(&pool->chunks,
                       budget->held.exclusive_jobs > 0 ? 0 : limit - MIN(used, limit));
}

enum memory_pressure reclaim_assess(struct worker_pool *pool)
{
    FOREACH (worker, &pool->workers, in_pool) {
        if (worker->preempted && worker->state == WORKER_ACTIVE) {
            log_line("worker %d is replaced, as a request needs its memory", worker->process.pid);
            pool->closes[CLOSED_FOR_MEMORY] += worker->held.open_files;
            supervisor_dismiss(worker);
        }
    }
    cap_answers(pool, pool->budget->memory / 2);
    if (pool->loop->traffic - pool->traffic_at_measure > MEASURE_EVERY_BYTES)
        pool_measure_self(pool);
    uint64_t used = pool_used_bytes(pool);
    if (used > pool->used_at_sharing + pool->budget->reserve / 8 ||
        (pool->budget->held.exclusive_jobs > 0 && pool->chunks.allowance > 0))
        reclaim_chunks(pool);
    if (used > pool->budget->memory)
        return PRESSURE_URGENT;
    return excess_bytes(pool->budget, used) > 0 ? PRESSURE_HIGH : PRESSURE_NONE;
}
