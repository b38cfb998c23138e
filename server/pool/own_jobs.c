#include "server/pool/own_jobs.h"

#include "server/pool/allowance.h"
#include "server/pool/handles.h"
#include "server/pool/look_ahead.h"
#include "server/pool/worker_lines.h"

void own_jobs_set_limits(struct worker *worker)
{
    struct progress *progress = worker->process.progress;
    const struct user *user = worker->user;
    uint64_t allowance = worker->own_allowance = allowance_for_own_jobs(worker);
    progress->most_private_bytes = allowance ? worker->process.private_bytes + allowance : 0;
    progress->credit = user->held.connections > 0 ? user->credit : 0;
}

/* NULL also for another worker's handle. */
static struct handle *find_own(const struct worker *worker, uint64_t id)
{
    struct handle *handle = handle_find(worker->pool, id);
    return handle && handle->worker == worker ? handle : NULL;
}

/* `handle` is NULL if the daemon has closed it meanwhile. */
static bool adopt(struct worker *worker, struct job *job, struct handle *handle)
{
    if (!job)
        return false;
    job_adopt(job, worker);
    job->handle_id = handle ? handle->id : NO_HANDLE;
    if (handle)
        handle->n_jobs++;
    return true;
}

static bool start_look_ahead(struct worker *worker, struct handle *handle)
{
    struct job model = {.kind = JOB_LOOK_AHEAD, .allowance = worker->own_allowance};
    if (handle)
        model.seen = model.whole = handle->version->stamp;
    return adopt(worker, job_new(&model, NULL, 0), handle);
}

/* Takes in a file that the worker is about to open, or else has the worker close it again. */
static struct handle *accept_file(struct worker *worker, uint64_t id, struct bytes path,
                                  const struct expected_stamp *expected)
{
    struct user *user = worker->user;
    const struct stamp *stamp = &expected->stamp;
    struct version *version = handles_observe(user, stamp, expected->fingerprint);
    if (!version && !version_of_file(&user->cache, stamp))
        version = version_new(&user->cache, stamp, path);
    known_files_remove(&user->cache.known, stamp); /* the worker's claim */
    bool may_keep = version && worker->state == WORKER_ACTIVE;
    struct handle *handle = may_keep ? handle_new(version, worker, id) : NULL;
    if (version)
        version_free_if_unused(version);
    if (!handle) {
        vector_push(&worker->closing, id);
        link_wake(&worker->link);
    }
    return handle;
}

/* Does what the daemon does for any ask about a cached version. True if it has the answer. */
static bool note_ask(struct handle *handle, const struct ask *ask)
{
    struct user *user = handle->worker->user;
    struct version *version = handle->version;
    handle_touch(handle);
    version->used_at = handle->used_at;
    version_learn_age(version, ask->expected.age);
    version_store(version, user->uid, &ask->expected);
    struct answer answer;
    return version_get(version, ask->questions[0], &answer) ||
           store_get(user->pool->cache->store, user->uid, &ask->expected, ask->questions[0],
                     &answer);
}

static bool start_ask(struct worker *worker, uint64_t id, struct cursor *in)
{
    bool is_new = decode_bool(in);
    uint64_t slot = decode_uint(in, MOST_LINES - 1);
    struct bytes path = decode_bytes(in);
    struct ask ask;
    ask_decode(in, &ask);
    bool is_in_range = (id ^ worker->own_handles) >> OWN_HANDLE_BITS == 0;
    if (!cursor_require(in, ask.n_questions == 1 && path.size < PATH_MAX) ||
        (is_new && (!is_in_range || handle_find(worker->pool, id))))
        return false;
    struct handle *handle =
        is_new ? accept_file(worker, id, path, &ask.expected) : find_own(worker, id);
    if (handle && !stamp_equal(&handle->version->stamp, &ask.expected.stamp))
        return false;
    worker->user->cache.prefetch_hits += ask.catalog.n_used;
    worker->pool->cache->misses++;
    worker->asked_at = monotonic_ns();
    worker_line_note_ask(&worker->lines[slot], handle && note_ask(handle, &ask));

    struct job model = {.kind = JOB_ASK,
                        .catalog = ask.catalog,
                        .expected = ask.expected,
                        .seen = ask.expected.stamp,
                        .whole = ask.expected.stamp,
                        .cacheable = handle != NULL,
                        .allowance = worker->own_allowance};
    struct job *job = job_new(&model, &(struct job_slot){.bytes = ask.questions[0]}, 1);
    if (!adopt(worker, job, handle))
        return false;
    look_ahead_note_ask(job);
    return true;
}

bool own_job_start(struct worker *worker, struct cursor *in)
{
    uint64_t kind = decode_uint(in, JOB_LOOK_AHEAD), id = decode_uint(in, UINT64_MAX);
    if (kind == JOB_ASK)
        return start_ask(worker, id, in);
    return cursor_require(in, kind == JOB_LOOK_AHEAD) &&
           start_look_ahead(worker, find_own(worker, id));
}
