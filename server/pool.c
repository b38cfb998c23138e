#include "server/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "server/daemon.h"
#include "server/dispatch.h"
#include "server/log.h"
#include "server/shortage.h"

/* One stuck file may be on its way from tape. Two say that the whole file system is stuck. */
#define STUCK_PER_DEVICE 2
#define EXIT_PATIENCE (2 * SECOND)

static int add_worker(struct user *user)
{
    struct daemon *daemon = user->daemon;
    struct worker *worker = calloc(1, sizeof *worker);
    int socket = worker ? process_spawn(&worker->process) : -ENOMEM;
    if (socket < 0) {
        free(worker);
        return socket;
    }
    worker->user = user;
    worker->asked_at = monotonic_ns();
    user->n_processes++;
    TAILQ_INIT(&worker->waiting);
    TAILQ_INIT(&worker->sent);
    TAILQ_INSERT_TAIL(&daemon->pool.workers, worker, in_pool);
    if (!link_init(&worker->link, &daemon->loop, socket, REPLY_MAX_BYTES, dispatch_serve)) {
        worker->state = WORKER_DISMISSED;
        return -ENOMEM;
    }
    user->n_workers++;
    daemon->pool.n_active++;
    dispatch_sweep(worker); /* its report tells the size of an empty worker */
    return 0;
}

bool pool_fill(struct user *user)
{
    struct daemon *daemon = user->daemon;
    int rc = 0;
    while (!rc && !daemon->stopping && user->n_workers < user->wanted_workers)
        rc = add_worker(user);
    if (rc && !daemon->pool.spawn_failed)
        log_line("cannot start a worker: %s", strerror(-rc));
    daemon->pool.spawn_failed = rc != 0;
    return rc == 0;
}

struct job *pool_running_job(const struct worker *worker)
{
    uint64_t number = worker->process.progress->jobs_started;
    if (number == worker->process.progress->jobs_finished)
        return NULL;
    struct job *job;
    TAILQ_FOREACH (job, &worker->sent, in_worker)
        if (job->number == number)
            break;
    return job;
}

struct worker *pool_find_stuck(struct user *user, const struct stamp *stamp)
{
    size_t on_device = 0;
    struct worker *worker;
    TAILQ_FOREACH (worker, &user->daemon->pool.workers, in_pool) {
        bool sidelined = worker->user == user && worker->state == WORKER_SIDELINED;
        const struct job *job = sidelined && worker->watch.stuck ? pool_running_job(worker) : NULL;
        if (job && job->kind == JOB_ASK && job->seen.device == stamp->device &&
            (job->seen.inode == stamp->inode || ++on_device == STUCK_PER_DEVICE))
            break;
    }
    return worker;
}

/* If the running job has killed the worker, others on its file must not go on to kill the next. */
static bool awaits_verdict(const struct job *job, const struct job *running)
{
    return running && job->worker->state == WORKER_LOST &&
           stamp_equal(&job->whole, &running->whole);
}

/* Takes away the worker's files, and has all of its jobs but `kept` asked again. */
static void withdraw(struct worker *worker, enum worker_state state, const struct job *kept)
{
    static const char cause[] = "the worker was replaced";
    struct user *user = worker->user;
    bool was_active = worker->state == WORKER_ACTIVE;
    worker->state = state;
    worker->withdrawn_at = monotonic_ns();
    handles_disown(&user->daemon->handles, worker);
    struct job *job, *next;
    TAILQ_FOREACH (job, &worker->sent, in_worker)
        if (job != kept && !awaits_verdict(job, kept))
            ask_fail(job, STATUS_AGAIN, cause);
    for (job = TAILQ_FIRST(&worker->waiting); job; job = next) {
        next = TAILQ_NEXT(job, in_worker);
        if (awaits_verdict(job, kept))
            continue;
        ask_fail(job, STATUS_AGAIN, cause);
        dispatch_drop(job);
    }
    if (!was_active)
        return;
    user->n_workers--;
    user->daemon->pool.n_active--;
    user->daemon->counts.worker_restarts += user->n_workers < user->wanted_workers;
    /* One that never reported may be unable to start, so its successor waits for the next tick. */
    if (worker->n_reported > 0)
        pool_fill(user);
}

void pool_sideline(struct worker *worker, const char *state)
{
    const struct job *job = pool_running_job(worker);
    log_line("worker %d is %s, and another takes over", worker->process.pid, state);
    if (!job) {
        pool_dismiss(worker);
        return;
    }
    worker->stuck_job = job->number;
    withdraw(worker, WORKER_SIDELINED, job);
}

void pool_lose(struct worker *worker)
{
    /* If it is dying already, this leaves its exit status as it is. */
    kill(worker->process.pid, SIGKILL);
    dispatch_drain(worker);
    link_deinit(&worker->link);
    withdraw(worker, WORKER_LOST, pool_running_job(worker));
}

void pool_blame(struct worker *worker, const char *cause)
{
    struct job *job = pool_running_job(worker);
    if (!job || job->kind != JOB_ASK)
        return;
    const struct slot *culprit = ask_slot_of(job, worker->process.progress->question);
    struct record *record = quarantine_obtain(&worker->user->quarantine, &job->whole, job->live);
    record_blame(record, culprit ? &culprit->bytes : NULL);
    log_line("%sinode %" PRIu64 " on device %u:%u is set aside: %s",
             record->guilty ? "" : "an object of ", job->seen.inode, major(job->seen.device),
             minor(job->seen.device), cause);
    ask_fail_slot(job, record->guilty ? NULL : culprit, H5C_ERR_CRASHED, cause);
}

static void release(struct worker *worker)
{
    link_deinit(&worker->link);
    withdraw(worker, WORKER_DISMISSED, NULL);
    for (struct job *job = TAILQ_FIRST(&worker->sent), *next; job; job = next) {
        next = TAILQ_NEXT(job, in_worker);
        dispatch_drop(job);
    }
}

void pool_dismiss(struct worker *worker)
{
    kill(worker->process.pid, SIGKILL);
    release(worker);
}

static void judge_death(struct worker *worker, int status, const struct rusage *usage)
{
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    uint64_t shortage = worker->process.progress->shortage;
    if (signal == SIGXCPU || (signal == SIGKILL && process_reached_cpu_limit(usage)))
        shortage = SHORT_OF_CPU_TIME;
    if (shortage != SHORT_OF_NOTHING && shortage < N_SHORTAGES) {
        shortage_judge(worker, shortage);
        return;
    }
    char cause[128];
    if (signal)
        snprintf(cause, sizeof cause, "the worker died (%s)", strsignal(signal));
    else
        snprintf(cause, sizeof cause, "the worker exited with status %d", WEXITSTATUS(status));
    log_line("process %d: %s", worker->process.pid, cause);
    if (signal == SIGKILL || signal == SIGTERM || signal == SIGHUP)
        shortage_judge_kill(worker);
    else
        pool_blame(worker, cause);
}

/* The worker has been released. */
static void worker_free(struct pool *pool, struct worker *worker)
{
    TAILQ_REMOVE(&pool->workers, worker, in_pool);
    worker->user->n_processes--;
    process_deinit(&worker->process);
    buffer_deinit(&worker->closing);
    free(worker);
}

void pool_reap(struct pool *pool)
{
    for (struct worker *worker = TAILQ_FIRST(&pool->workers), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, in_pool);
        int status;
        struct rusage usage;
        if (wait4(worker->process.pid, &status, WNOHANG, &usage) <= 0)
            continue;
        if (worker->state == WORKER_ACTIVE || worker->state == WORKER_SIDELINED)
            dispatch_drain(worker);
        if (worker->state != WORKER_DISMISSED)
            judge_death(worker, status, &usage);
        release(worker);
        worker_free(pool, worker);
    }
}

/* Kills it at the deadline. One that is stuck in the kernel may not die even then. */
static void await_exit(const struct worker *worker, int64_t deadline)
{
    while (waitpid(worker->process.pid, NULL, WNOHANG) == 0) {
        int64_t now = monotonic_ns();
        if (now > deadline)
            kill(worker->process.pid, SIGKILL);
        if (now > deadline + EXIT_PATIENCE)
            return;
        usleep(1000);
    }
}

void pool_stop(struct pool *pool)
{
    struct worker *worker, *next;
    TAILQ_FOREACH (worker, &pool->workers, in_pool)
        (TAILQ_EMPTY(&worker->sent) ? release : pool_dismiss)(worker);
    int64_t deadline = monotonic_ns() + EXIT_PATIENCE;
    for (worker = TAILQ_FIRST(&pool->workers); worker; worker = next) {
        next = TAILQ_NEXT(worker, in_pool);
        await_exit(worker, deadline);
        worker_free(pool, worker);
    }
}
