#include "server/pool/look_ahead.h"

#include "server/pool/handles.h"

/* A hit earns several credits: a layout takes a fraction of the time of the miss that it saves. */
#define HIT_CREDIT 4
/* A reader that comes back to a file after a while will probably do so again and again. */
#define RETURN_CREDIT 12
#define RETURN_ASKS 4
#define MOST_CREDIT 4096
#define TRICKLE_TIME (4 * MILLISECOND)
#define RECENT_ANSWERS 1024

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

void look_ahead_note_ask(const struct job *job)
{
    struct user *user = job->worker->user;
    struct handle *handle = handle_find(user->pool, job->handle_id);
    if (!handle || job->n_slots != 1 || !prompts_guessing(job->slots[0].bytes, &job->catalog))
        return;
    bool could_have_hit = handle->last_ask > 0 && !handle->has_looked_ahead;
    bool has_returned = ++user->n_lone_asks - handle->last_ask > RETURN_ASKS;
    handle->last_ask = user->n_lone_asks;
    if (could_have_hit)
        earn(user, has_returned ? RETURN_CREDIT : HIT_CREDIT / 2);
    take_hits(user);
}

bool look_ahead_finish(const struct job *job, struct cursor *in)
{
    cursor_require(in, decode_status(in) == H5C_OK);
    uint64_t effort = decode_uint(in, UINT32_MAX), n_blocks = decode_uint(in, UINT32_MAX);
    bool has_more = decode_bool(in);
    job_keep_catalog(job, decode_bytes(in));
    struct user *user = job->worker->user;
    earn(user, -(int64_t)(1 + effort + BLOCK_CREDIT * n_blocks));
    unsigned ageing = user->recent_prefetched > RECENT_ANSWERS;
    user->recent_prefetched = (user->recent_prefetched >> ageing) + effort;
    user->recent_blocks = (user->recent_blocks >> ageing) + n_blocks;
    take_hits(user);
    struct handle *handle = handle_find(user->pool, job->handle_id);
    if (handle && !has_more)
        handle->has_looked_ahead = true;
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
    int64_t trickle = MIN((now - pool->trickled_at) / TRICKLE_TIME, FIRST_CREDIT);
    pool->trickled_at = now;
    FOREACH_USER (user, &pool->users) {
        take_hits(user);
        if (user->credit < FIRST_CREDIT)
            user->credit = MIN(user->credit + trickle, FIRST_CREDIT);
    }
}
