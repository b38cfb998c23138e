#include "server/handle.h"

#include <utlist.h>

#include "server/daemon.h"
#include "server/dispatch.h"

static struct daemon *daemon_of(const struct handle *handle)
{
    return handle->version->user->daemon;
}

struct handle *handle_new(struct version *version, struct worker *worker)
{
    struct handles *handles = &version->user->daemon->handles;
    struct handle *handle = malloc(sizeof *handle);
    if (!handle)
        return NULL;
    *handle = (struct handle){
        .id = ++handles->last_id, .version = version, .worker = worker, .used_at = monotonic_ns()};
    if (!table_add(&handles->by_id, &handle->entry, &handle->id, sizeof handle->id)) {
        free(handle);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&handles->by_age, handle, in_age);
    LL_APPEND2(version->handles, handle, next_of_version);
    return handle;
}

struct handle *handle_find(const struct handles *handles, uint64_t id)
{
    return (struct handle *)table_find(&handles->by_id, &id, sizeof id);
}

void handle_touch(struct handle *handle)
{
    struct handles *handles = &daemon_of(handle)->handles;
    TAILQ_REMOVE(&handles->by_age, handle, in_age);
    TAILQ_INSERT_TAIL(&handles->by_age, handle, in_age);
    handle->used_at = monotonic_ns();
}

void handle_confirm(struct handle *handle)
{
    if (handle->open)
        return;
    struct daemon *daemon = daemon_of(handle);
    struct worker *worker = handle->worker;
    handle->open = true;
    daemon->handles.n_open++;
    worker->n_files++;
    worker->user->n_open_files++;
    if (daemon->handles.n_open > daemon->options.max_files) {
        FOREACH_USER (user, &daemon->users)
            user->weight = user->n_open_files;
        handles_evict(users_take_heaviest(&daemon->users), NULL, 1, CLOSED_FOR_MAX_FILES);
    }
    if (worker->n_files > daemon->budget.files_per_worker)
        handles_evict(worker->user, worker, 1, CLOSED_FOR_DESCRIPTORS);
}

void handle_close(struct handle *handle)
{
    struct handles *handles = &daemon_of(handle)->handles;
    dispatch_close(handle->worker, handle->id);
    handles->n_open -= handle->open;
    handle->worker->n_files -= handle->open;
    handle->worker->user->n_open_files -= handle->open;
    handle->worker->metadata_bytes -= handle->metadata_bytes;
    TAILQ_REMOVE(&handles->by_age, handle, in_age);
    table_remove(&handles->by_id, &handle->entry);
    LL_DELETE2(handle->version->handles, handle, next_of_version);
    version_free_if_unused(handle->version);
    free(handle);
}

void handles_close_all_of(struct version *version)
{
    for (struct handle *handle = version->handles, *next; handle; handle = next) {
        next = handle->next_of_version;
        handle_close(handle);
    }
}

void handles_evict(const struct user *user, const struct worker *worker, size_t n,
                   enum close_cause cause)
{
    struct daemon *daemon = user->daemon;
    for (struct handle *handle = TAILQ_FIRST(&daemon->handles.by_age), *next; handle && n > 0;
         handle = next) {
        next = TAILQ_NEXT(handle, in_age);
        if (handle->open && (worker ? handle->worker == worker : handle->worker->user == user)) {
            handle_close(handle);
            daemon->counts.closes[cause]++;
            n--;
        }
    }
}

void handles_disown(struct handles *handles, const struct worker *worker)
{
    for (struct handle *handle = TAILQ_FIRST(&handles->by_age), *next; handle; handle = next) {
        next = TAILQ_NEXT(handle, in_age);
        if (handle->worker == worker)
            handle_close(handle);
    }
}

void handles_close_unused_since(struct handles *handles, int64_t time)
{
    for (struct handle *handle = TAILQ_FIRST(&handles->by_age), *next;
         handle && handle->used_at < time; handle = next) {
        next = TAILQ_NEXT(handle, in_age);
        if (handle->n_jobs == 0) {
            daemon_of(handle)->counts.closes[CLOSED_WHEN_IDLE]++;
            handle_close(handle);
        }
    }
}
