#include "server/pool/look_ahead.h"

#include "proto/rpc/question.h"
#include "server/pool/handles.h"

/*
 * One credit pays for a layout, or for 256 bytes read from disk. A hit earns several, since a
 * layout takes a fraction of the time of the round trip that it saves.
 */
#define HIT_CREDIT 8
#define BLOCK_CREDIT 2
#define MOST_CREDIT 4096
#define TRICKLE_TIME (4 * MILLISECOND)
/* The credit needed for a file that was asked about only once, and may never be again. */
#define NEW_FILE_CREDIT (FIRST_CREDIT - 256)
#define RECENT_ANSWERS 1024
#define ALLOWANCE (16 * MIB)
#define MOST_LOAD_AHEAD 4 /* a greater load means that the reader is sending a batch */
#define SHARE_OF_DESCRIPTORS 4
/* How long a file may wait for a look-ahead, since its descriptor prevents an unmount. */
#define LONGEST_WAIT SECOND

static void earn(struct user *user, int64_t credit)
{
    user->credit = MIN(user->credit + credit, MOST_CREDIT);
}

static void take_hits(struct user *user)
{
    user->pool->prefetch_hits += user->cache.prefetch_hits;
    /* A hit also refunds its share of the disk reads, which the reader would have had to make. */
    uint64_t each =
        HIT_CREDIT + BLOCK_CREDIT * user->recent_blocks / MAX(user->recent_prefetched, 1);
    earn(user, (int64_t)(MIN(user->cache.prefetch_hits, MOST_CREDIT) * each));
    user->cache.prefetch_hits = 0;
}

/* The file that was asked about last goes first, as its reader is the likeliest to come back. */
static void want(struct handle *handle, enum interest interest)
{
    struct worker *worker = handle->worker;
    if (handle->interest)
        TAILQ_REMOVE(&worker->to_look_ahead, handle, in_look_ahead);
    handle->interest = MAX(handle->interest, interest);
    TAILQ_INSERT_HEAD(&worker->to_look_ahead, handle, in_look_ahead);
}

static bool can_afford(const struct user *user, enum interest interest)
{
    return user->held.connections > 0 &&
           user->credit > (interest == INTEREST_NEW_FILE ? NEW_FILE_CREDIT : 0);
}

/* Gives the handle a copy of the ask's descriptor, unless it has one. */
static bool hold_descriptor(struct handle *handle, const struct job *ask)
{
    if (handle->descriptor.is_held)
        return true;
    struct user *user = handle->worker->user;
    const struct budget *budget = user->pool->budget;
    bool has_share = user->held.fds < budget->max_fds / SHARE_OF_DESCRIPTORS / budget->held.users;
    int copy = has_share ? fcntl(ask->fds[0], F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return false;
    waiting_fd_init(&handle->descriptor, &copy);
    CHARGE(&handle->descriptor_count, &handle->worker->held, fds, 1);
    return true;
}

/* Only a lone metadata question prompts guessing: a reader that sends many knows what it needs. */
static bool is_guessable(const struct job *ask)
{
    return ask->catalog.scope && ask->weight == METADATA_WEIGHT && ask->n_slots == 1 &&
           !question_is(ask->slots[0].bytes, QUESTION_WALK);
}

void look_ahead_note_ask(const struct job *job)
{
    struct user *user = job->worker->user;
    struct handle *handle = handle_find(user->pool, job->handle_id);
    if (handle && job->expected.traits & FS_SHORT_OF_ROOM) {
        handle_lose_interest(handle);
        return;
    }
    if (!handle || !is_guessable(job))
        return;
    bool could_have_hit = handle->n_asks++ > 0 && !handle->has_looked_ahead;
    earn(user, could_have_hit ? HIT_CREDIT : 0);
    take_hits(user);
    enum interest interest = handle->n_asks > 1 ? INTEREST_SHOWN : INTEREST_NEW_FILE;
    /* On a file server or in a batch, look ahead in a new file only if earlier guesses paid off. */
    bool is_costly =
        !filesystem_is_local(job->expected.traits) || job->worker->held.load > MOST_LOAD_AHEAD;
    bool is_too_risky = interest == INTEREST_NEW_FILE && is_costly && user->credit <= FIRST_CREDIT;
    if (!is_too_risky && can_afford(user, interest) && hold_descriptor(handle, job))
        want(handle, interest);
}

bool look_ahead_may_answer(const struct job *ask)
{
    const struct job *job = ask->worker->look_ahead;
    return job && job->handle_id == ask->handle_id && job->is_likely && is_guessable(ask);
}

static bool is_idle(const struct worker *worker)
{
    return TAILQ_EMPTY(&worker->waiting) && worker->held.sent_load <= METADATA_WEIGHT &&
           !worker->look_ahead;
}

static bool has_room(const struct worker_pool *pool)
{
    const struct budget *budget = pool->budget;
    return budget->held.exclusive_jobs == 0 &&
           pool_used_bytes(pool) + budget->held.workers * ALLOWANCE < budget->memory / 4 * 3;
}

static struct handle *take_wanted(struct worker *worker, enum interest *interest)
{
    struct user *user = worker->user;
    FOREACH (handle, &worker->to_look_ahead, in_look_ahead) {
        *interest = handle->interest;
        if (handle->descriptor.is_held && can_afford(user, *interest) &&
            !quarantine_find(&user->quarantine, &handle->version->stamp)) {
            TAILQ_REMOVE(&worker->to_look_ahead, handle, in_look_ahead);
            handle->interest = INTEREST_NONE;
            return handle;
        }
        handle_lose_interest(handle);
    }
    return NULL;
}

struct job *look_ahead_next(struct worker *worker)
{
    if (TAILQ_EMPTY(&worker->to_look_ahead) || !is_idle(worker) || !has_room(worker->pool))
        return NULL;
    struct job model = {
        .kind = JOB_LOOK_AHEAD, .allowance = ALLOWANCE, .cacheable = true, .n_fds = 1};
    struct handle *handle = take_wanted(worker, &model.interest);
    if (!handle)
        return NULL;
    model.is_likely = worker->user->credit >= FIRST_CREDIT || model.interest != INTEREST_NEW_FILE;
    model.handle_id = handle->id;
    model.seen = model.whole = handle->version->stamp;
    struct job *job = job_new(&model, NULL, 0);
    int copy = job ? fcntl(handle->descriptor.fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        free(job);
        handle_lose_interest(handle);
        return NULL;
    }
    handle->n_jobs++;
    job_enqueue(job, worker, NULL, &copy);
    return worker->look_ahead = job;
}

bool look_ahead_finish(const struct job *job, struct cursor *in)
{
    cursor_require(in, decode_status(in) == H5C_OK);
    uint64_t effort = decode_uint(in, UINT32_MAX), n_blocks = decode_uint(in, UINT32_MAX);
    bool has_more = decode_bool(in);
    struct version *version = job_keep_catalog(job, decode_bytes(in));
    FOREACH (ask, &job->worker->waiting, in_worker)
        if (version && ask->handle_id == job->handle_id && is_guessable(ask) &&
            job_answer_from(ask, version))
            job_free(ask);
    struct user *user = job->worker->user;
    earn(user, -(int64_t)(1 + effort + BLOCK_CREDIT * n_blocks));
    unsigned ageing = user->recent_prefetched > RECENT_ANSWERS;
    user->recent_prefetched = (user->recent_prefetched >> ageing) + effort;
    user->recent_blocks = (user->recent_blocks >> ageing) + n_blocks;
    take_hits(user);
    struct handle *handle = handle_find(user->pool, job->handle_id);
    if (handle && has_more)
        want(handle, job->interest);
    else if (handle)
        handle->has_looked_ahead = true;
    if (handle && !handle->interest)
        handle_lose_interest(handle);
    return cursor_ok(in);
}

void look_ahead_abandon(const struct worker *worker)
{
    const struct job *job = job_running(worker);
    if (job && job->kind == JOB_LOOK_AHEAD)
        quarantine_obtain(&worker->user->quarantine, &job->whole, false);
}

void look_ahead_tick(struct worker_pool *pool, int64_t now)
{
    FOREACH (worker, &pool->workers, in_pool)
        FOREACH (handle, &worker->to_look_ahead, in_look_ahead)
            if (now - handle->used_at > LONGEST_WAIT)
                handle_lose_interest(handle);
    int64_t trickle = MIN((now - pool->trickled_at) / TRICKLE_TIME, FIRST_CREDIT);
    pool->trickled_at = now;
    FOREACH_USER (user, &pool->users) {
        take_hits(user);
        if (user->credit < FIRST_CREDIT)
            user->credit = MIN(user->credit + trickle, FIRST_CREDIT);
    }
}
