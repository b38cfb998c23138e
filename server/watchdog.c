#include "server/watchdog.h"

#include "server/dispatch.h"
#include "server/log.h"

#define STUCK_TIME (2 * SECOND)
#define MAX_SIDELINED 8
#define MAX_WAIT_FOR_STUCK (20 * SECOND)

static size_t count_out_of_service(const struct pool *pool)
{
    size_t n = 0;
    const struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, in_pool)
        n += worker->state != WORKER_ACTIVE;
    return n;
}

/* Returns the CPU time that the running job has been seen to use. */
static int64_t observe(struct worker *worker, int64_t now)
{
    int64_t cpu = process_cpu_time(worker->process.pid);
    const struct job *job = pool_running_job(worker);
    if (cpu != worker->watch.cpu)
        worker->watch.moved_at = now;
    worker->watch.cpu = cpu;
    if (!job || job->number != worker->watch.job)
        worker->watch.cpu_at_job = cpu;
    worker->watch.job = job ? job->number : 0;
    return cpu - worker->watch.cpu_at_job;
}

static void expire_waiting(struct worker *worker, int64_t now)
{
    for (struct job *job = TAILQ_FIRST(&worker->waiting), *next;
         job && now - job->asked_at > MAX_WAIT_FOR_STUCK; job = next) {
        next = TAILQ_NEXT(job, in_worker);
        ask_fail(job, H5C_ERR_TIMEOUT, "the file system does not answer");
        dispatch_drop(job);
    }
}

static void watch(struct daemon *daemon, struct worker *worker, int64_t now)
{
    int64_t timeout = (int64_t)daemon->options.job_timeout;
    if (observe(worker, now) > timeout && timeout > 0) {
        log_line("worker %d hangs, and is killed", worker->process.pid);
        pool_blame(worker, "libhdf5 used more CPU time on one request than --job-timeout allows");
        pool_dismiss(worker);
    } else if (now - worker->watch.moved_at > STUCK_TIME) {
        if (worker->state == WORKER_ACTIVE && count_out_of_service(&daemon->pool) < MAX_SIDELINED)
            pool_sideline(worker);
        expire_waiting(worker, now);
    }
}

void watchdog_tick(struct daemon *daemon, int64_t now)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool) {
        bool alive = worker->state == WORKER_ACTIVE || worker->state == WORKER_SIDELINED;
        if (alive && !TAILQ_EMPTY(&worker->sent) && worker->watch.moved_at > 0)
            watch(daemon, worker, now);
        else
            worker->watch.moved_at = now;
    }
}
