#include "server/pool/backlog.h"

#include "server/os/closer.h"
#include "server/pool/scheduler.h"

#define MOST_WAITING 8192
#define MOST_BYTES (8 * MIB)
#define SHARE_OF_DESCRIPTORS 4

bool backlog_add(struct user *user, struct job *job, int *fd)
{
    const struct budget *budget = user->pool->budget;
    struct backlog *backlog = &user->backlog;
    size_t most = MIN(budget->max_fds / SHARE_OF_DESCRIPTORS, MOST_WAITING) / budget->held.users;
    if (backlog->fds.amount >= most ||
        backlog->bytes + job->bytes > MOST_BYTES / budget->held.users)
        return false;
    job->fds[0] = *fd;
    *fd = -1;
    TAILQ_INSERT_TAIL(&backlog->jobs, job, in_worker);
    backlog->bytes += job->bytes;
    CHARGE(&backlog->fds, &user->held, fds, backlog->fds.amount + 1);
    return true;
}

static void pass_on_first(struct user *user, bool is_wanted)
{
    struct backlog *backlog = &user->backlog;
    struct job *job = TAILQ_FIRST(&backlog->jobs);
    TAILQ_REMOVE(&backlog->jobs, job, in_worker);
    backlog->bytes -= job->bytes;
    CHARGE(&backlog->fds, &user->held, fds, backlog->fds.amount - 1);
    int fd = job->fds[0];
    if (is_wanted && scheduler_submit(user, job, NULL, &fd)) {
        backlog->running = job;
        struct version *version = version_find(&user->cache, &job->seen);
        if (version)
            version_file(version, user->uid, &job->claim);
        return;
    }
    closer_release(fd);
    free(job);
}

void backlog_advance(struct worker_pool *pool)
{
    FOREACH_USER (user, &pool->users)
        if (!TAILQ_EMPTY(&user->backlog.jobs) && user->held.load == 0)
            pass_on_first(user, true);
}

uint64_t backlog_length(const struct worker_pool *pool)
{
    uint64_t length = 0;
    FOREACH_USER (user, &pool->users)
        length += user->backlog.fds.amount + (user->backlog.running != NULL);
    return length;
}

void backlog_drop_all(struct worker_pool *pool)
{
    FOREACH_USER (user, &pool->users)
        while (!TAILQ_EMPTY(&user->backlog.jobs))
            pass_on_first(user, false);
}
