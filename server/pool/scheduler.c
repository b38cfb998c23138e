#include "server/pool/scheduler.h"

#include "server/os/log.h"
#include "server/pool/handles.h"
#include "server/pool/look_ahead.h"
#include "server/pool/supervisor.h"

/* A worker that was started for extra load retires after this long with no jobs and no files. */
#define IDLE_TIME (10 * SECOND)
#define FILES_IN_A_ROW 64 /* go to one worker, which is still awake and in the CPU's caches */
#define STARTING_LOAD 8
/* One stuck file may be on its way from tape. Two suggest that the whole file system is stuck. */
#define STUCK_PER_DEVICE 2

/* Even a shared daemon starts one worker, so that the log shows at once if workers cannot run. */
static size_t first_workers(const struct worker_pool *pool)
{
    return pool->options->is_shared ? 1 : pool->options->first_workers;
}

bool scheduler_start(struct worker_pool *pool)
{
    struct user *owner = user_obtain(pool, geteuid());
    if (!owner) {
        log_line("out of memory");
        return false;
    }
    owner->wanted_workers = first_workers(pool);
    return supervisor_fill(owner);
}

/* The load that a new job would wait behind or delay. */
static uint64_t urgent_load(const struct worker *worker)
{
    return worker->held.load + worker->held.lines + (worker->n_reported == 0 ? STARTING_LOAD : 0);
}

static bool is_better(const struct worker *a, const struct worker *b)
{
    if (urgent_load(a) != urgent_load(b))
        return urgent_load(a) < urgent_load(b);
    return a->held.open_files / FILES_IN_A_ROW < b->held.open_files / FILES_IN_A_ROW;
}

static struct worker *least_busy(const struct user *user)
{
    struct worker_pool *pool = user->pool;
    struct worker *best = NULL;
    FOREACH (worker, &pool->workers, in_pool)
        if (worker->user == user && worker->state == WORKER_ACTIVE &&
            (!best || is_better(worker, best)))
            best = worker;
    return best;
}

static void retire(struct worker *worker)
{
    worker->user->wanted_workers = worker->user->held.workers - 1;
    supervisor_dismiss(worker);
}

static bool is_missed_less(const struct worker *a, const struct worker *b)
{
    if ((a->held.load == 0) != (b->held.load == 0))
        return a->held.load == 0;
    /* Prefer the worker that has been idle longest, or else the one with the newest job. */
    return a->held.load == 0 ? a->asked_at < b->asked_at : a->asked_at > b->asked_at;
}

/* Another user's worker that may be retired to make room for `user`, or NULL. */
static struct worker *spare_for(const struct user *user)
{
    struct worker *spare = NULL;
    FOREACH (worker, &user->pool->workers, in_pool) {
        bool has_more = worker->user->held.workers > user->held.workers + 1;
        bool may_go = has_more || (user->held.workers == 0 && worker->held.load == 0);
        if (worker->state == WORKER_ACTIVE && may_go && (!spare || is_missed_less(worker, spare)))
            spare = worker;
    }
    return spare;
}

static bool make_room(const struct user *user)
{
    struct worker_pool *pool = user->pool;
    size_t usual = MAX(pool->options->workers, pool->budget->shared_workers);
    if (pool->budget->held.workers < usual)
        return true;
    struct worker *spare = spare_for(user);
    if (spare)
        retire(spare);
    return spare || (user->held.workers == 0 && pool->budget->held.workers < 2 * usual);
}

/* Workers are added one at a time, since the one that is starting may be enough. */
static bool has_starting_worker(const struct user *user)
{
    FOREACH (worker, &user->pool->workers, in_pool)
        if (worker->user == user && worker->state == WORKER_ACTIVE && worker->n_reported == 0)
            return true;
    return false;
}

/* The worker that should open the user's next file, or NULL if none can be had. */
static struct worker *pick_worker(struct user *user, unsigned traits)
{
    struct worker_pool *pool = user->pool;
    size_t most =
        filesystem_is_local(traits) ? pool->options->local_workers : pool->options->workers;
    struct worker *best = least_busy(user);
    bool needs_more = !best || (urgent_load(best) > 0 && !has_starting_worker(user));
    if (needs_more && user->held.workers == user->wanted_workers && user->wanted_workers < most &&
        make_room(user))
        user->wanted_workers++;
    else if (best)
        return best;
    supervisor_fill(user);
    return least_busy(user);
}

/* The stuck worker behind which an ask about this file must wait, or NULL. */
static struct worker *find_stuck(const struct user *user, const struct stamp *stamp)
{
    size_t on_device = 0;
    FOREACH (worker, &user->pool->workers, in_pool) {
        bool is_stuck =
            worker->user == user && worker->state == WORKER_DRAINING && worker->watch.stuck;
        const struct job *job = is_stuck ? job_running_ask(worker) : NULL;
        if (job && job->seen.device == stamp->device &&
            (job->seen.inode == stamp->inode || ++on_device == STUCK_PER_DEVICE))
            return worker;
    }
    return NULL;
}

/*
 * The handle that should take the job, or NULL for a new one. Opening a file in one more worker
 * pays only for a long job that would wait behind other long jobs on that file.
 */
static struct handle *choose_handle(const struct version *version, const struct job *job,
                                    const struct worker *idlest)
{
    struct handle *best = version->handles;
    bool pays = idlest && job_is_long(job) && !job->exclusive;
    for (struct handle *handle = best; handle; handle = handle->next_of_version) {
        pays = pays && handle->n_long_jobs > 0 && idlest->held.load < handle->worker->held.load;
        if (handle->worker->held.load < best->worker->held.load)
            best = handle;
    }
    return pays ? NULL : best;
}

/* Returns a worker that has the file open, or assigns the file to one. NULL if there is none. */
static struct worker *route(struct user *user, struct job *job, int fd)
{
    struct worker *worker = find_stuck(user, &job->seen);
    if (worker)
        return worker;
    worker = pick_worker(user, job->expected.traits);
    struct version *version = job->cacheable ? version_obtain(&user->cache, &job->seen, fd) : NULL;
    if (!version)
        return worker;
    version_learn_age(version, job->expected.age);
    struct handle *handle = choose_handle(version, job, worker);
    if (!handle && worker)
        handle = handle_new(version, worker, ++user->pool->last_handle_id);
    if (handle) {
        worker = handle->worker;
        job->handle_id = handle->id;
        handle->n_jobs++;
        handle->n_long_jobs += job_is_long(job);
        handle_touch(handle);
    }
    version_free_if_unused(version);
    return worker;
}

bool scheduler_submit(struct user *user, struct job *job, struct requester *requester, int *fds)
{
    struct worker *worker = route(user, job, fds[0]);
    if (!worker)
        return false;
    worker->asked_at = job->asked_at = monotonic_ns();
    job_enqueue(job, worker, requester, fds);
    look_ahead_note_ask(job);
    link_wake(&worker->link);
    return true;
}

struct worker *scheduler_pick_for_line(struct user *user, const struct requester *requester)
{
    struct handle *last = handle_find(user->pool, requester->last_handle_id);
    struct worker *best = pick_worker(user, FS_OWN_CLOCK);
    /* A worker that is still starting is no use yet, and the last one has the reader's files. */
    bool keeps_last = last && (requester->stays_in_file || !best ||
                               urgent_load(last->worker) <= urgent_load(best));
    return keeps_last ? last->worker : best;
}

void scheduler_tick(struct worker_pool *pool, int64_t now)
{
    look_ahead_tick(pool, now);
    bool shared = pool->options->is_shared;
    FOREACH (worker, &pool->workers, in_pool)
        if ((shared || worker->user->held.workers > first_workers(pool)) &&
            worker->state == WORKER_ACTIVE && worker->held.load + worker->held.open_files == 0 &&
            now - worker->asked_at > IDLE_TIME)
            retire(worker);
    FOREACH_USER (user, &pool->users) {
        if (shared && user->held.connections == 0)
            user->wanted_workers = user->held.workers;
        if (user->held.workers < user->wanted_workers)
            supervisor_fill(user);
    }
}
