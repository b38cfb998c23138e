#include "server/allowance.h"

#include "server/daemon.h"

#define HUNGRY_PATIENCE (100 * MILLISECOND)
/* One that is stuck in the kernel may never exit. */
#define EXIT_PATIENCE (2 * SECOND)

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

/* Whether the figure for free memory is about to change by much. */
static bool is_unsettled(const struct worker *worker, const struct job *hungry)
{
    if (worker->state == WORKER_LOST || worker->state == WORKER_DISMISSED)
        return monotonic_ns() - worker->withdrawn_at < EXIT_PATIENCE;
    if (worker->gives_way)
        return true;
    const struct job *last = TAILQ_LAST(&worker->sent, job_list);
    return worker == hungry->worker && last && last->hungry && last->weight == DATA_WEIGHT;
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
        if (is_unsettled(worker, job))
            return;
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
void allowance_set(const struct daemon *daemon, struct job *job)
{
    uint64_t memory = daemon->options.memory, n_workers = MAX(daemon->pool.n_active, 1);
    uint64_t free_bytes =
        MAX(memory - MIN(memory, budget_used_bytes(daemon)), budget_reserve_bytes(daemon) / 2);
    uint64_t least = budget_reserve_bytes(daemon) / 2 / n_workers;
    if (job->hungry)
        allow_hungry(&daemon->pool, job, free_bytes, least);
    else
        job->allowance = daemon->pool.n_hungry_jobs > 0 ? least : free_bytes / n_workers;
}
