#include "server/watchdog.h"

#include "server/dispatch.h"
#include "server/log.h"

#define STUCK_TIME (2 * SECOND)
#define MAX_SIDELINED 8
#define MAX_WAIT_FOR_STUCK (20 * SECOND)

static void observe(struct worker *worker, const struct job *job, int64_t now)
{
    int64_t cpu = process_cpu_time(worker->process.pid);
    uint64_t steps = worker->process.progress->steps;
    if (cpu != worker->watch.cpu)
        worker->watch.moved_at = now;
    if (!job || job->number != worker->watch.job)
        worker->watch.cpu_at_job = cpu;
    if (!job || steps != worker->watch.steps)
        worker->watch.cpu_at_step = cpu;
    worker->watch.cpu = cpu;
    worker->watch.steps = steps;
    worker->watch.job = job ? job->number : 0;
    worker->watch.stuck = now - worker->watch.moved_at > STUCK_TIME;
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

static void make_way(struct worker *worker, const char *state)
{
    const struct user *user = worker->user;
    if (worker->state == WORKER_ACTIVE && user->n_processes - user->n_workers < MAX_SIDELINED)
        pool_sideline(worker, state);
}

static void watch(struct daemon *daemon, struct worker *worker, int64_t now)
{
    int64_t timeout =
        daemon->options.job_timeout ? (int64_t)daemon->options.job_timeout : INT64_MAX;
    const struct job *job = pool_running_job(worker);
    observe(worker, job, now);
    int64_t job_time = worker->watch.cpu - worker->watch.cpu_at_job;
    int64_t step_time = worker->watch.cpu - worker->watch.cpu_at_step;
    /* Only finished steps count, so that a hang does not pass for slow work. */
    bool slow = job && job_time - step_time > timeout;
    if (step_time > timeout) {
        log_line("worker %d hangs, and is killed", worker->process.pid);
        pool_blame(worker, "libhdf5 hangs: it made no progress within the daemon's --job-timeout");
        pool_dismiss(worker);
    } else if (worker->watch.stuck) {
        make_way(worker, "stuck");
        expire_waiting(worker, now);
    } else if (slow && job->kind == JOB_ASK && !job->connection) {
        log_line("worker %d is killed, as nobody waits for its long job", worker->process.pid);
        pool_dismiss(worker);
    } else if (slow) {
        make_way(worker, "busy with a long job");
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
