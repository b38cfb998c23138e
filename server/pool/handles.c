#include "server/pool/handles.h"

/* The pointer to `handle` in its version's list. With NULL, the pointer that ends the list. */
static struct handle **link_to(struct version *version, const struct handle *handle)
{
    struct handle **link = &version->handles;
    while (*link != handle)
        link = &(*link)->next_of_version;
    return link;
}

struct handle *handle_new(struct version *version, struct worker *worker, uint64_t id)
{
    assert(worker->state == WORKER_ACTIVE && version->partition == &worker->user->cache);
    struct worker_pool *pool = worker->pool;
    struct handle *handle = malloc(sizeof *handle);
    if (!handle)
        return NULL;
    *handle = (struct handle){.id = id, .version = version, .worker = worker};
    if (!table_add(&pool->handles, &handle->entry, &handle->id, sizeof handle->id)) {
        free(handle);
        return NULL;
    }
    handle->used_at = monotonic_ns();
    TAILQ_INSERT_TAIL(&pool->handles_by_age, handle, in_age);
    *link_to(version, NULL) = handle;
    return handle;
}

struct handle *handle_find(const struct worker_pool *pool, uint64_t id)
{
    return (struct handle *)table_find(&pool->handles, &id, sizeof id);
}

void handle_touch(struct handle *handle)
{
    struct worker_pool *pool = handle->worker->pool;
    TAILQ_REMOVE(&pool->handles_by_age, handle, in_age);
    TAILQ_INSERT_TAIL(&pool->handles_by_age, handle, in_age);
    handle->used_at = monotonic_ns();
}

void handle_confirm(struct handle *handle)
{
    if (handle->open.amount)
        return;
    struct worker *worker = handle->worker;
    struct worker_pool *pool = worker->pool;
    CHARGE(&handle->open, &worker->held, open_files, 1);
    if (pool->budget->held.open_files > pool->options->max_files) {
        FOREACH_USER (user, &pool->users)
            user->weight = user->held.open_files;
        handles_evict(users_take_heaviest(&pool->users), NULL, 1, CLOSED_FOR_MAX_FILES);
    }
}

void handle_close(struct handle *handle)
{
    struct worker *worker = handle->worker;
    if (worker->state == WORKER_ACTIVE) {
        vector_push(&worker->closing, handle->id);
        link_wake(&worker->link);
    }
    charge_refund(&handle->open);
    charge_refund(&handle->metadata_bytes);
    TAILQ_REMOVE(&worker->pool->handles_by_age, handle, in_age);
    table_remove(&worker->pool->handles, &handle->entry);
    *link_to(handle->version, handle) = handle->next_of_version;
    version_free_if_unused(handle->version);
    free(handle);
}

size_t handles_count_open(const struct handle *first)
{
    size_t n = 0;
    for (const struct handle *handle = first; handle; handle = handle->next_of_version)
        n += handle->open.amount;
    return n;
}

void handles_close_all(struct handle *first)
{
    for (struct handle *handle = first, *next; handle; handle = next) {
        next = handle->next_of_version;
        handle_close(handle);
    }
}

void handles_evict(const struct user *user, const struct worker *worker, size_t n,
                   enum close_cause cause)
{
    FOREACH (handle, &user->pool->handles_by_age, in_age) {
        if (n == 0)
            return;
        if (handle->open.amount &&
            (worker ? handle->worker == worker : handle->worker->user == user)) {
            handle_close(handle);
            user->pool->closes[cause]++;
            n--;
        }
    }
}

void handles_close_idle(struct worker_pool *pool, int64_t now)
{
    int64_t patience = (int64_t)pool->options->idle_close;
    FOREACH (handle, &pool->handles_by_age, in_age) {
        if (patience == 0 || now - handle->used_at <= patience)
            return;
        if (handle->n_jobs == 0) {
            pool->closes[CLOSED_WHEN_IDLE]++;
            handle_close(handle);
        }
    }
}

void handles_drop_version(struct version *version)
{
    struct handle *handles = version->handles;
    version_clear(version);
    handles_close_all(handles);
}

void handles_invalidate(struct worker_pool *pool, struct version *version,
                        enum invalidation_cause cause)
{
    pool->invalidations[cause] += !version_was_only_seen(version);
    chunk_caches_drop_version(
        &pool->chunks, CONTAINER_OF(version->partition, struct user, cache)->uid, &version->stamp);
    handles_drop_version(version);
}

struct version *handles_observe(struct user *user, const struct stamp *stamp, uint64_t fingerprint)
{
    struct version *version = version_of_file(&user->cache, stamp);
    if (!version)
        return NULL;
    /* Equal stamps can be different files if another file system has got the device number. */
    bool is_other = fingerprint && version->fingerprint && fingerprint != version->fingerprint;
    if (!is_other && stamp_equal(&version->stamp, stamp))
        return version;
    handles_invalidate(user->pool, version, INVALID_FOR_CHANGE);
    return NULL;
}
