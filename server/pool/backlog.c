#include "server/pool/backlog.h"

#include "server/os/closer.h"
#include "server/pool/scheduler.h"

#define MOST_WAITING 8192
#define MOST_BYTES (8 * MIB)
#define SHARE_OF_DESCRIPTORS 4
/* In a burst of new files, a program has no use for them yet, and a worker would slow it down. */
#define BURST_GAP (20 * MILLISECOND)

static size_t capacity(const struct budget *budget)
{
    return MIN(budget->max_fds / SHARE_OF_DESCRIPTORS, MOST_WAITING) / budget->held.users;
}

bool backlog_add(struct user *user, struct job *job, int *fd, bool is_in_burst)
{
    const struct budget *budget = user->pool->budget;
    struct backlog *backlog = &user->backlog;
    if (backlog->fds.amount >= capacity(budget) ||
        backlog->bytes + job->bytes > MOST_BYTES / budget->held.users)
        return false;
    bool is_held = is_in_burst && backlog->fds.amount < capacity(budget) / 2;
    backlog->held_until = is_held ? monotonic_ns() + BURST_GAP : 0;
    held_fd_init(&job->in_backlog, fd);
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
    int fd = held_fd_take(&job->in_backlog);
    if (is_wanted && fd >= 0 && scheduler_submit(user, job, NULL, &fd)) {
        backlog->running = job;
        struct version *version = version_find(&user->cache, &job->seen);
        if (version)
            version_file(version, user->uid, &job->expected);
        return;
    }
    if (fd >= 0)
        closer_release(fd);
    free(job);
}

void backlog_advance(struct worker_pool *pool)
{
    FOREACH_USER (user, &pool->users)
        while (!TAILQ_EMPTY(&user->backlog.jobs) && user->held.load == 0 &&
               monotonic_ns() >= user->backlog.held_until)
            pass_on_first(user, true);
}

uint64_t backlog_length(const struct worker_pool *pool)
{
    uint64_t length = 0;
    FOREACH_USER (user, &pool->users)
        length += user->backlog.fds.amount + (user->backlog.running != NULL);
    return length;
}

void backlog_drop(struct user *user)
{
    while (!TAILQ_EMPTY(&user->backlog.jobs))
        pass_on_first(user, false);
}
