#include "server/pool/allowance.h"

#include "server/pool/handles.h"

/* After this wait, an exclusive job starts with the memory that running jobs leave free. */
#define EXCLUSIVE_PATIENCE (100 * MILLISECOND)
/* A worker that has been idle this long may be replaced to free memory for another user's job. */
#define REST_TIME (2 * SECOND)
/* A reader that repeats a hopeless request must not keep the caches empty. */
#define MAKE_ROOM_INTERVAL (30 * SECOND)
#define LEAST_OWN_ALLOWANCE (16 * MIB)

/* The largest allowance among the jobs that the worker has, and at least `least`. */
static uint64_t promised_to(const struct worker *worker, uint64_t least)
{
    FOREACH (job, &worker->sent, in_worker)
        least = MAX(least, job->allowance);
    return worker->own ? MAX(least, worker->own->allowance) : least;
}

static bool has_exclusive_before(const struct worker *worker, const struct job *later)
{
    FOREACH (job, &worker->waiting, in_worker)
        if (job->exclusive)
            return job->serial < later->serial;
    return false;
}

/* Whether this worker is about to free much memory, so that the free amount is not yet known. */
static bool is_freeing_memory(const struct worker *worker, const struct job *job)
{
    if (!worker_is_alive(worker))
        return monotonic_ns() - worker->withdrawn_at < EXIT_PATIENCE;
    const struct job *last = TAILQ_LAST(&worker->sent, job_list);
    return worker->preempted ||
           (worker == job->worker && last && last->exclusive && last->weight == DATA_WEIGHT);
}

/* Exclusive jobs are sent in the order in which they came. */
static uint64_t exclusive_allowance(struct job *job, uint64_t free_bytes, uint64_t least)
{
    uint64_t promised = 0;
    job->has_all = true;
    FOREACH (worker, &job->worker->pool->workers, in_pool) {
        if (is_freeing_memory(worker, job))
            return 0;
        if (worker == job->worker || worker->state != WORKER_ACTIVE)
            continue;
        if (has_exclusive_before(worker, job))
            return 0;
        promised += promised_to(worker, least);
        job->has_all &= promised_to(worker, least) == least;
    }
    uint64_t left = free_bytes - MIN(promised, free_bytes);
    bool has_waited = monotonic_ns() - job->asked_at > EXCLUSIVE_PATIENCE;
    return job->has_all || (has_waited && left > free_bytes / 4) ? left : 0;
}

void allowance_set(struct job *job)
{
    const struct budget *budget = job->worker->pool->budget;
    const struct worker_pool *pool = job->worker->pool;
    uint64_t used =
        pool_used_bytes(pool) + (job->exclusive ? 0 : chunk_caches_charged_bytes(&pool->chunks));
    used = MIN(used, budget->memory);
    uint64_t free_bytes = MAX(budget->memory - used, budget->reserve / 2);
    uint64_t n_workers = MAX(budget->held.workers, 1), least = budget->reserve / 2 / n_workers;
    if (job->exclusive)
        job->allowance = exclusive_allowance(job, free_bytes, least);
    else /* while an exclusive job waits or runs, other jobs get the minimum */
        job->allowance = budget->held.exclusive_jobs > 0 ? least : free_bytes / n_workers;
}

uint64_t allowance_for_own_jobs(const struct worker *worker)
{
    const struct budget *budget = worker->pool->budget;
    uint64_t used = pool_used_bytes(worker->pool), n_workers = budget->held.workers;
    bool has_room = worker->state == WORKER_ACTIVE && budget->held.exclusive_jobs == 0 &&
                    used + n_workers * LEAST_OWN_ALLOWANCE < budget->memory - budget->reserve;
    used = MIN(used + chunk_caches_charged_bytes(&worker->pool->chunks),
               budget->memory - budget->reserve);
    return has_room ? (budget->memory - used) / n_workers : 0;
}

/* The memory that replacing the worker would free. Closing its files instead would take longer, and
 * fragment its heap. */
static uint64_t idle_bytes(const struct worker *worker, const struct user *asker)
{
    bool may_go = worker->user == asker ||
                  (worker->held.load == 0 && monotonic_ns() - worker->asked_at > REST_TIME);
    return worker->state == WORKER_ACTIVE && may_go ? worker_growth(worker) : 0;
}

/* Evicts the user's answers and files, and idle users' files, unless that frees too little. */
static bool preempt_idle(struct user *user)
{
    struct worker_pool *pool = user->pool;
    uint64_t gain = user->held.cache_bytes;
    FOREACH (worker, &pool->workers, in_pool)
        gain += idle_bytes(worker, user);
    if (!pool_is_worth_freeing(pool, gain))
        return false;
    FOREACH (worker, &pool->workers, in_pool)
        worker->preempted |= idle_bytes(worker, user) > MIB;
    if (pool_is_worth_freeing(pool, user->held.cache_bytes)) {
        partition_shrink(&user->cache, 0);
        pool_trim_self(pool);
    }
    return true;
}

static bool make_room(const struct job *job, struct quarantine_entry *entry)
{
    if (entry->made_room_at && job->asked_at - entry->made_room_at < MAKE_ROOM_INTERVAL)
        return false;
    bool was_replaced = job->worker->process.progress->shortage && !job_had_new_worker(job);
    if (!preempt_idle(job->worker->user) && !was_replaced)
        return false;
    entry->made_room_at = monotonic_ns();
    return true;
}

bool allowance_retry(struct job *job)
{
    struct user *user = job->worker->user;
    struct quarantine_entry *entry = quarantine_obtain(&user->quarantine, &job->whole, job->live);
    if (job->has_all && !make_room(job, entry))
        return false;
    entry->needs_all_memory = true;
    job_fail(job, STATUS_AGAIN, "it needs more memory");
    struct version *version = job->cacheable ? version_find(&user->cache, &job->seen) : NULL;
    if (version && !job->exclusive)
        handles_close_all(version->handles); /* other workers' copies of the file use memory too */
    return true;
}
