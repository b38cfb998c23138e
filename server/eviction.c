#include "server/eviction.h"

#include "server/closer.h"
#include "server/daemon.h"

/* The closer may be stuck on another file, or never rest on a busy node. */
#define CLOSER_PATIENCE (200 * MILLISECOND)

static void drop(struct eviction *eviction, struct version *version)
{
    size_t n_open = version_count_open(version);
    version->user->daemon->counts.closes[CLOSED_ON_REQUEST] += n_open;
    eviction->n_closed += n_open > 0;
    eviction->n_forgotten++;
    version_drop(version);
}

static void drop_files(struct eviction *eviction, struct user *user, struct reader files)
{
    while (files.left > 0) {
        uint64_t key[2] = {0};
        read_uints(&files, key, LENGTH(key));
        struct version *version =
            version_of_file(user, &(struct stamp){.device = key[0], .inode = key[1]});
        if (version && reader_ok(&files))
            drop(eviction, version);
    }
}

bool eviction_start(struct connection *connection, uint64_t id, struct reader *arguments)
{
    bool all = read_nil(arguments);
    struct reader files = all ? (struct reader){0} : read_array(arguments);
    if (!reader_require(arguments, files.left <= EVICT_MAX_FILES))
        return false;
    struct eviction *eviction = &connection->eviction;
    *eviction = (struct eviction){.under_way = true, .request_id = id};
    FOREACH_USER (user, &connection->daemon->users) {
        if (!user_may_see(connection->user, user))
            continue;
        drop_files(eviction, user, files);
        while (all && user->versions.first)
            drop(eviction, (struct version *)user->versions.first);
    }
    return reader_ok(arguments);
}

static bool has_job_before(const struct job_list *jobs, uint64_t barrier)
{
    const struct job *job;
    TAILQ_FOREACH (job, jobs, in_worker)
        if (job->serial < barrier)
            return true;
    return false;
}

/* A job has a descriptor of its own, and a worker out of service keeps all its files to the end. */
static bool may_hold_files(const struct worker *worker, uint64_t barrier)
{
    if (worker->state != WORKER_ACTIVE)
        return true;
    return barrier
               ? has_job_before(&worker->sent, barrier) || has_job_before(&worker->waiting, barrier)
               : worker->n_closing > 0;
}

static bool workers_are_through(const struct connection *connection)
{
    const struct worker *worker;
    TAILQ_FOREACH (worker, &connection->daemon->pool.workers, in_pool)
        if (user_may_see(connection->user, worker->user) &&
            may_hold_files(worker, connection->eviction.barrier))
            return false;
    return true;
}

void eviction_proceed(struct connection *connection)
{
    struct eviction *eviction = &connection->eviction;
    int64_t now = monotonic_ns();
    if (!eviction->barrier && workers_are_through(connection))
        eviction->barrier = connection->daemon->pool.last_serial + 1;
    if (eviction->barrier && !eviction->cleared_at && workers_are_through(connection))
        eviction->cleared_at = now;
    closer_hurry();
    if (!eviction->cleared_at ||
        (closer_backlog() > 0 && now - eviction->cleared_at < CLOSER_PATIENCE)) {
        link_retry(&connection->link);
        return;
    }
    eviction->under_way = false;
    struct writer *writer = reply_begin(&connection->link.channel, eviction->request_id, 2);
    write_uint(writer, eviction->n_closed);
    write_uint(writer, eviction->n_forgotten);
    connection_end_reply(connection);
}
