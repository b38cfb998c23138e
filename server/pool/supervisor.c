#include "server/pool/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "server/os/log.h"
#include "server/pool/allowance.h"
#include "server/pool/dispatch.h"
#include "server/pool/handles.h"
#include "server/pool/look_ahead.h"
#include "server/pool/own_jobs.h"
#include "server/pool/worker_lines.h"

#define STUCK_TIME (2 * SECOND)                /* with no CPU time */
#define LONGEST_LOOK_AHEAD (300 * MILLISECOND) /* of CPU time; asks may be waiting behind it */
#define MAX_WAIT_FOR_STUCK (20 * SECOND)
#define MAX_DRAINING 8 /* for each user, so that a dead file system cannot fill the node */
#define SWEEP_INTERVAL (2 * SECOND) /* how long a deleted file may take a worker's memory */

static const struct {
    const char *event, *cause;
} shortages[N_SHORTAGES] = {
    [SHORT_OF_ALLOWANCE] = {"needs more memory than it was allowed", ALLOWANCE_CAUSE},
    [SHORT_OF_CLEAN_HEAP] = {"has a fragmented heap", ALLOWANCE_CAUSE},
    [SHORT_OF_DATA] = {"has reached ulimit -d",
                       "it needs more memory than the daemon's ulimit -d allows"},
    [SHORT_OF_ADDRESSES] = {"has reached ulimit -v",
                            "it needs more memory than the daemon's ulimit -v allows"},
    [SHORT_OF_STACK] = {"has reached ulimit -s",
                        "it needs more stack than the daemon's ulimit -s allows"},
    [SHORT_OF_CPU_TIME] = {"has reached ulimit -t",
                           "it needs more CPU time than the daemon's ulimit -t allows"},
};

/* Jobs on the file that may have killed the worker are held until the death has been judged, so
 * that they do not kill the next worker too. */
static bool shares_suspect_file(const struct job *job, const struct job *running)
{
    return running && job->worker->state == WORKER_LOST &&
           stamp_equal(&job->whole, &running->whole);
}

/* Closes the worker's files, and tells readers to retry all of its jobs but `kept`. */
static void withdraw(struct worker *worker, enum worker_state state, const struct job *kept)
{
    static const char cause[] = "the worker was replaced";
    struct user *user = worker->user;
    bool was_active = worker->state == WORKER_ACTIVE;
    look_ahead_abandon(worker);
    worker->state = state;
    worker->withdrawn_at = monotonic_ns();
    FOREACH (handle, &worker->pool->handles_by_age, in_age)
        if (handle->worker == worker)
            handle_close(handle);
    FOREACH (job, &worker->sent, in_worker)
        if (job != kept && !shares_suspect_file(job, kept))
            job_fail(job, STATUS_AGAIN, cause);
    FOREACH (job, &worker->waiting, in_worker) {
        if (shares_suspect_file(job, kept))
            continue;
        job_fail(job, STATUS_AGAIN, cause);
        job_free(job);
    }
    own_jobs_set_limits(worker);
    if (state != WORKER_LOST)
        worker_lines_end_all(worker);
    if (!was_active)
        return;
    charge_refund(&worker->in_service);
    worker->pool->restarts += user->held.workers < user->wanted_workers;
    /* A worker that never reported may be unable to start, so replace it only at the next tick. */
    if (worker->n_reported > 0)
        supervisor_fill(user);
}

static void release(struct worker *worker)
{
    link_deinit(&worker->link);
    withdraw(worker, WORKER_DISMISSED, NULL);
    FOREACH (job, &worker->sent, in_worker)
        job_free(job);
    if (worker->own)
        job_free(worker->own);
}

void supervisor_dismiss(struct worker *worker)
{
    kill(worker->process.pid, SIGKILL);
    release(worker);
}

static bool is_drained(const struct worker *worker)
{
    return worker->state == WORKER_DRAINING &&
           (worker->last_job == OWN_JOB ? !worker->own : worker->n_reported >= worker->last_job);
}

static void on_due(struct link *link)
{
    struct worker *worker = CONTAINER_OF(link, struct worker, link);
    int n_reports = dispatch_receive(worker);
    if (n_reports >= 0 && is_drained(worker)) {
        supervisor_dismiss(worker);
    } else if (n_reports > 0) {
        link_wake(link); /* the replies go out first, and then the next jobs */
    } else if (n_reports < 0 || !dispatch_send(worker)) {
        /* If the worker is already dying, SIGKILL does not change its exit status. */
        kill(worker->process.pid, SIGKILL);
        dispatch_receive_last(worker);
        link_deinit(link);
        withdraw(worker, WORKER_LOST, job_running(worker));
    }
}

static int add_worker(struct user *user)
{
    struct worker *worker = calloc(1, sizeof *worker);
    int socket = worker ? process_spawn(&worker->process, user->known_files_fd) : -ENOMEM;
    if (socket < 0) {
        free(worker);
        return socket;
    }
    worker->pool = user->pool;
    worker->user = user;
    worker->held.parent = &user->held;
    worker->own_handles = ++user->pool->n_workers_started << OWN_HANDLE_BITS;
    worker->asked_at = monotonic_ns();
    CHARGE(&worker->as_process, &user->held, processes, 1);
    TAILQ_INIT(&worker->waiting);
    TAILQ_INIT(&worker->sent);
    TAILQ_INSERT_TAIL(&user->pool->workers, worker, in_pool);
    if (!link_init(&worker->link, user->pool->loop, socket, REPLY_MAX_BYTES, on_due)) {
        worker->state = WORKER_DISMISSED;
        return -ENOMEM;
    }
    CHARGE(&worker->in_service, &user->held, workers, 1);
    dispatch_want(worker, &worker->sweep); /* the report gives the size of an empty worker */
    return 0;
}

static void worker_free(struct worker *worker)
{
    assert(worker->state == WORKER_DISMISSED);
    account_close(&worker->held);
    charge_refund(&worker->as_process);
    TAILQ_REMOVE(&worker->pool->workers, worker, in_pool);
    process_deinit(&worker->process);
    vector_deinit(&worker->closing);
    free(worker);
}

bool supervisor_fill(struct user *user)
{
    struct worker_pool *pool = user->pool;
    int rc = 0;
    while (!rc && !pool->loop->stopping && user->held.workers < user->wanted_workers)
        rc = add_worker(user);
    if (rc && !pool->spawn_failed)
        log_line("cannot start a worker: %s", strerror(-rc));
    pool->spawn_failed = rc != 0;
    return rc == 0;
}

static struct quarantine_entry *quarantine_entry_of(const struct job *job)
{
    return quarantine_obtain(&job->worker->user->quarantine, &job->whole, job->live);
}

/* Fails the question that the worker is running, and quarantines its object or file. */
static void blame(struct worker *worker, const char *cause)
{
    struct job *job = job_running_ask(worker);
    if (!job)
        return;
    const struct job_slot *culprit = job_running_slot(job);
    struct quarantine_entry *entry = quarantine_entry_of(job);
    quarantine_blame(entry, culprit ? &culprit->bytes : NULL);
    log_line("%sinode %" PRIu64 " on device %u:%u is set aside: %s",
             entry->forbids_all ? "" : "an object of ", job->seen.inode, major(job->seen.device),
             minor(job->seen.device), cause);
    job_fail_slot(job, entry->forbids_all ? NULL : culprit, H5C_ERR_CRASHED, cause);
}

static bool is_forgiven(const struct job *job, uint64_t most_strikes)
{
    struct quarantine_entry *entry = quarantine_entry_of(job);
    entry->strikes = entry->strikes < most_strikes ? entry->strikes + 1 : 0;
    return entry->strikes > 0;
}

static bool could_get_more(struct job *job, enum shortage shortage)
{
    const struct options *options = job->worker->pool->options;
    if (job->worker->process.progress->refused_bytes > options->memory)
        return false;
    if (shortage == SHORT_OF_ALLOWANCE)
        return allowance_retry(job);
    /* Earlier jobs may have used up the limit, in each of the other workers too. */
    return is_forgiven(job, job_had_new_worker(job) ? 0 : options->workers);
}

static void judge_death(struct worker *worker, int status, const struct rusage *usage)
{
    struct job *job = job_running_ask(worker);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    uint64_t shortage = worker->process.progress->shortage;
    if (signal == SIGXCPU || (signal == SIGKILL && process_reached_cpu_limit(usage)))
        shortage = SHORT_OF_CPU_TIME;
    if (shortage != SHORT_OF_NOTHING && shortage < N_SHORTAGES) {
        log_line("worker %d %s, and is replaced", worker->process.pid, shortages[shortage].event);
        if (job && !could_get_more(job, shortage))
            job_fail_slot(job, job_running_slot(job), H5C_ERR_LIMIT, shortages[shortage].cause);
        return;
    }
    char cause[128];
    if (signal)
        snprintf(cause, sizeof cause, "the worker died (%s)", strsignal(signal));
    else
        snprintf(cause, sizeof cause, "the worker exited with status %d", WEXITSTATUS(status));
    log_line("process %d: %s", worker->process.pid, cause);
    if (signal != SIGKILL && signal != SIGTERM && signal != SIGHUP)
        blame(worker, cause);
    else if (job && !is_forgiven(job, 1))
        job_fail_slot(job, job_running_slot(job), H5C_ERR_CRASHED,
                      "its worker was killed twice; the system may have less memory to spare than "
                      "the daemon's --memory");
}

void supervisor_reap(struct worker_pool *pool)
{
    FOREACH (worker, &pool->workers, in_pool) {
        int status;
        struct rusage usage;
        if (wait4(worker->process.pid, &status, WNOHANG, &usage) <= 0)
            continue;
        if (worker_is_alive(worker))
            dispatch_receive_last(worker);
        if (worker->state != WORKER_DISMISSED)
            judge_death(worker, status, &usage);
        release(worker);
        worker_free(worker);
    }
}

static void observe(struct worker *worker, const struct job *job, int64_t now)
{
    int64_t cpu = process_cpu_time(worker->process.pid);
    uint64_t steps = worker->process.progress->steps;
    if (cpu != worker->watch.cpu)
        worker->watch.moved_at = now;
    if (!job || job->serial != worker->watch.job)
        worker->watch.cpu_at_job = cpu;
    if (!job || steps != worker->watch.steps)
        worker->watch.cpu_at_step = cpu;
    worker->watch.cpu = cpu;
    worker->watch.steps = steps;
    worker->watch.job = job ? job->serial : 0;
    worker->watch.stuck = now - worker->watch.moved_at > STUCK_TIME;
}

static void expire_waiting(struct worker *worker, int64_t now)
{
    FOREACH (job, &worker->waiting, in_worker) {
        if (now - job->asked_at <= MAX_WAIT_FOR_STUCK)
            return;
        job_fail(job, H5C_ERR_TIMEOUT, "the file system does not answer");
        job_free(job);
    }
}

/* Lets the worker finish its running job while a new one takes over. `state` is for the log. */
static void drain(struct worker *worker, const char *state)
{
    const struct account *held = &worker->user->held;
    if (worker->state != WORKER_ACTIVE || held->processes - held->workers >= MAX_DRAINING)
        return;
    const struct job *job = job_running(worker);
    log_line("worker %d is %s, and another takes over", worker->process.pid, state);
    if (job) {
        worker->last_job = job->number;
        withdraw(worker, WORKER_DRAINING, job);
    } else {
        supervisor_dismiss(worker);
    }
}

static void watch(struct worker *worker, int64_t now)
{
    const struct options *options = worker->pool->options;
    int64_t timeout = options->job_timeout ? (int64_t)options->job_timeout : INT64_MAX;
    const struct job *job = job_running(worker);
    observe(worker, job, now);
    int64_t job_time = worker->watch.cpu - worker->watch.cpu_at_job;
    int64_t step_time = worker->watch.cpu - worker->watch.cpu_at_step;
    /* Only finished steps count, so that a hang does not pass for slow work. */
    bool slow = job && job_time - step_time > timeout;
    if (step_time > timeout) {
        log_line("worker %d hangs, and is killed", worker->process.pid);
        blame(worker, "libhdf5 hangs: it made no progress within the daemon's --job-timeout");
        supervisor_dismiss(worker);
    } else if (worker->watch.stuck) {
        drain(worker, "stuck");
        expire_waiting(worker, now);
    } else if (job && job->kind == JOB_LOOK_AHEAD
                   ? job_time > LONGEST_LOOK_AHEAD
                   : slow && job->kind == JOB_ASK && !job->requester) {
        log_line("worker %d is killed, as nobody waits for its long job", worker->process.pid);
        supervisor_dismiss(worker);
    } else if (slow) {
        drain(worker, "busy with a long job");
    }
}

void supervisor_tick(struct worker_pool *pool, int64_t now)
{
    if (now - pool->swept_at >= SWEEP_INTERVAL)
        pool->swept_at = now;
    dispatch_read_journals(pool);
    FOREACH (worker, &pool->workers, in_pool) {
        bool is_busy = worker->own || !TAILQ_EMPTY(&worker->sent);
        if (is_drained(worker))
            supervisor_dismiss(worker);
        else if (worker_is_alive(worker) && is_busy && worker->watch.moved_at > 0)
            watch(worker, now);
        else
            worker->watch.moved_at = now;
        own_jobs_set_limits(worker);
        worker_lines_tick(worker, now);
        /* A draining worker sends no reports, and its memory is now promised to other workers. */
        if (worker->state == WORKER_DRAINING)
            process_measure(&worker->process);
        if (pool->swept_at == now && worker->held.open_files > 0)
            dispatch_want(worker, &worker->sweep);
    }
}

/* Kills the worker at the deadline, and soon gives up: one stuck in the kernel may never die. */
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

void supervisor_stop(struct worker_pool *pool)
{
    dispatch_read_journals(pool);
    FOREACH (worker, &pool->workers, in_pool)
        (TAILQ_EMPTY(&worker->sent) && !worker->own ? release : supervisor_dismiss)(worker);
    int64_t deadline = monotonic_ns() + EXIT_PATIENCE;
    FOREACH (worker, &pool->workers, in_pool) {
        await_exit(worker, deadline);
        worker_free(worker);
    }
}
