#include "server/session/eviction.h"

#include "server/os/closer.h"
#include "server/pool/background_queue.h"
#include "server/pool/handles.h"

static void wait_for(struct worker *worker)
{
    worker->eviction.waits = true;
    worker->eviction.barrier = 0;
}

/* Always waits for workers out of service: they keep their files, which are no longer tracked. */
static void wait_for_workers_of(const struct user *user, bool in_service_too)
{
    FOREACH (worker, &user->pool->workers, in_pool)
        if (worker->user == user && (in_service_too || worker->state != WORKER_ACTIVE))
            wait_for(worker);
}

static void drop(struct eviction *eviction, struct user *user, struct version *version)
{
    size_t n_open = handles_count_open(version->handles);
    user->pool->closes[CLOSED_ON_REQUEST] += n_open;
    eviction->n_closed += n_open > 0;
    eviction->n_forgotten++;
    for (struct handle *handle = version->handles; handle; handle = handle->next_of_version)
        wait_for(handle->worker);
    handles_drop_version(version);
}

static void drop_files(struct eviction *eviction, struct user *user, struct cursor files)
{
    while (files.left > 0) {
        uint64_t key[2] = {0};
        decode_uints(&files, key, LENGTH(key));
        if (!cursor_ok(&files))
            return;
        struct stamp file = {.device = key[0], .inode = key[1]};
        struct version *version = version_of_file(&user->cache, &file);
        if (version)
            drop(eviction, user, version);
        chunk_caches_evict(&user->pool->chunks, user->uid, &file);
    }
}

bool eviction_start(struct session *session, uint64_t id, struct cursor *arguments)
{
    bool all = decode_nil(arguments);
    struct cursor files = all ? (struct cursor){0} : decode_array(arguments);
    if (!cursor_require(arguments, files.left <= EVICT_MAX_FILES))
        return false;
    struct eviction *eviction = &session->eviction;
    *eviction =
        (struct eviction){.under_way = true, .request_id = id, .started_at = monotonic_ns()};
    FOREACH_USER (user, &session->user->pool->users) {
        if (!user_may_see(session->user, user))
            continue;
        uint64_t n_before = eviction->n_forgotten;
        drop_files(eviction, user, files);
        if (all) {
            background_drop(user);
            chunk_caches_evict(&user->pool->chunks, user->uid, NULL);
        }
        while (all && user->cache.versions.first)
            drop(eviction, user, (struct version *)user->cache.versions.first);
        if (all || eviction->n_forgotten > n_before)
            wait_for_workers_of(user, all);
    }
    /* Record tables cannot be searched by file, so all of them are dropped. */
    store_evict(session_store(session), session->user->is_admin ? NULL : &session->user->uid);
    return cursor_ok(arguments);
}

static bool has_job_before(const struct job_list *jobs, uint64_t barrier)
{
    FOREACH (job, jobs, in_worker)
        if (job->serial < barrier)
            return true;
    return false;
}

/* Whether the worker has let go of the evicted files. Jobs queued before the closes were sent hold
 * descriptors of their own, so those must finish too. */
static bool has_let_go(struct worker *worker)
{
    uint64_t *barrier = &worker->eviction.barrier;
    if (worker->state != WORKER_ACTIVE || (!*barrier && worker->closing.count > 0))
        return false;
    if (!*barrier)
        *barrier = worker->pool->last_job_serial + 1;
    return !has_job_before(&worker->sent, *barrier) && !has_job_before(&worker->waiting, *barrier);
}

static bool workers_have_let_go(const struct session *session)
{
    bool all_have = true;
    FOREACH (worker, &session->user->pool->workers, in_pool) {
        if (worker->eviction.waits && user_may_see(session->user, worker->user)) {
            worker->eviction.waits = !has_let_go(worker);
            all_have &= !worker->eviction.waits;
        }
    }
    return all_have;
}

void eviction_proceed(struct session *session)
{
    struct eviction *eviction = &session->eviction;
    int64_t now = monotonic_ns();
    struct user *user = session->user;
    if (!eviction->cleared_at && workers_have_let_go(session) &&
        chunk_caches_have_evicted(&user->pool->chunks, user->is_admin ? NULL : &user->uid))
        eviction->cleared_at = now;
    if (!eviction->cleared_at && now - eviction->started_at > EVICT_PATIENCE) {
        eviction->under_way = false;
        session_refuse(session, eviction->request_id, H5C_ERR_TIMEOUT,
                       "a worker that may still hold them is stuck, or busy with a long job");
        return;
    }
    closer_hurry();
    if (!eviction->cleared_at ||
        (closer_pending() > 0 && now - eviction->cleared_at < CLOSER_PATIENCE)) {
        link_retry(&session->link);
        return;
    }
    eviction->under_way = false;
    struct buffer *out = reply_begin(&session->link.channel, eviction->request_id, 2);
    encode_uint(out, eviction->n_closed);
    encode_uint(out, eviction->n_forgotten);
    session_end_reply(session);
}
