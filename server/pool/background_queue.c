#include "server/pool/background_queue.h"

#include "server/os/closer.h"
#include "server/pool/scheduler.h"

#define MOST_WAITING 8192
#define MOST_BYTES (8 * MIB)
#define SHARE_OF_DESCRIPTORS 4
/* The pause that ends a burst. During a burst, a busy worker would only slow the program down. */
#define BURST_GAP (20 * MILLISECOND)
#define TRICKLE_DIVISOR 32 /* of one CPU's time */
#define LONGEST_PAUSE SECOND

static size_t capacity(const struct budget *budget)
{
    return MIN(budget->max_fds / SHARE_OF_DESCRIPTORS, MOST_WAITING) / budget->held.users;
}

bool background_add(struct user *user, struct job *job, int *fd, bool is_in_burst)
{
    const struct budget *budget = user->pool->budget;
    struct background_queue *queue = &user->background;
    if (queue->fds.amount >= capacity(budget) ||
        queue->bytes + job->bytes > MOST_BYTES / budget->held.users)
        return false;
    bool is_delayed = is_in_burst && queue->fds.amount < capacity(budget) / 2;
    queue->delayed_until = is_delayed ? monotonic_ns() + BURST_GAP : 0;
    waiting_fd_init(&job->in_background, fd);
    TAILQ_INSERT_TAIL(&queue->jobs, job, in_worker);
    queue->bytes += job->bytes;
    CHARGE(&queue->fds, &user->held, fds, queue->fds.amount + 1);
    return true;
}

static void pass_on_first(struct user *user, bool is_wanted)
{
    struct background_queue *queue = &user->background;
    struct job *job = TAILQ_FIRST(&queue->jobs);
    TAILQ_REMOVE(&queue->jobs, job, in_worker);
    queue->bytes -= job->bytes;
    CHARGE(&queue->fds, &user->held, fds, queue->fds.amount - 1);
    int fd = waiting_fd_take(&job->in_background);
    if (is_wanted && fd >= 0 && scheduler_submit(user, job, NULL, &fd)) {
        queue->running = job;
        struct version *version = version_find(&user->cache, &job->seen);
        if (version)
            version_store(version, user->uid, &job->expected);
        return;
    }
    if (fd >= 0)
        closer_release(fd);
    free(job);
}

/* On busy CPUs, asks still trickle through, since their descriptors must not wait for ever. */
static bool may_start(struct worker_pool *pool, int64_t now)
{
    struct learning_pace *pace = &pool->pace;
    if (pace->started_at) {
        pace->trickles_at = now + MIN(TRICKLE_DIVISOR * (now - pace->started_at), LONGEST_PAUSE);
        pace->started_at = 0;
    }
    if (cpu_is_idle(&pace->watch, now) || (pace->watch.was_busy && now >= pace->trickles_at))
        pace->started_at = now;
    return pace->started_at;
}

void background_advance(struct worker_pool *pool)
{
    FOREACH_USER (user, &pool->users)
        while (!TAILQ_EMPTY(&user->background.jobs) && user->held.load == 0) {
            /* An ask whose file was deleted has no descriptor, and takes no time. */
            bool is_void = !TAILQ_FIRST(&user->background.jobs)->in_background.is_held;
            int64_t now = monotonic_ns();
            if (!is_void && (now < user->background.delayed_until || !may_start(pool, now)))
                break;
            pass_on_first(user, true);
        }
}

uint64_t background_length(const struct worker_pool *pool)
{
    uint64_t length = 0;
    FOREACH_USER (user, &pool->users)
        length += user->background.fds.amount + (user->background.running != NULL);
    return length;
}

void background_drop(struct user *user)
{
    while (!TAILQ_EMPTY(&user->background.jobs))
        pass_on_first(user, false);
}
