#include "server/staffing.h"

#include "server/daemon.h"
#include "server/log.h"

#define IDLE_TIME (10 * SECOND)

bool staffing_start(struct daemon *daemon)
{
    struct user *owner = user_obtain(daemon, geteuid());
    if (!owner) {
        log_line("out of memory");
        return false;
    }
    /* A shared daemon starts one too, so that the log shows at once if workers cannot run. */
    owner->wanted_workers = daemon->options.is_shared ? 1 : daemon->options.workers;
    return pool_fill(owner);
}

static bool is_better(const struct worker *a, const struct worker *b, size_t files_per_worker)
{
    bool a_full = a->n_files >= files_per_worker, b_full = b->n_files >= files_per_worker;
    if (a_full != b_full)
        return b_full;
    return a->load != b->load ? a->load < b->load : a->n_files < b->n_files;
}

static struct worker *least_busy(const struct user *user)
{
    struct daemon *daemon = user->daemon;
    struct worker *worker, *best = NULL;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool)
        if (worker->user == user && worker->state == WORKER_ACTIVE &&
            (!best || is_better(worker, best, daemon->budget.files_per_worker)))
            best = worker;
    return best;
}

static void retire(struct worker *worker)
{
    worker->user->wanted_workers = worker->user->n_workers - 1;
    pool_dismiss(worker);
}

static bool is_missed_less(const struct worker *a, const struct worker *b)
{
    if ((a->load == 0) != (b->load == 0))
        return a->load == 0;
    /* The longest at rest, or else the one with the least work to lose. */
    return a->load == 0 ? a->asked_at < b->asked_at : a->asked_at > b->asked_at;
}

/* One of those that `user` has a better right to. */
static struct worker *spare_for(const struct user *user)
{
    struct worker *worker, *spare = NULL;
    TAILQ_FOREACH (worker, &user->daemon->pool.workers, in_pool) {
        bool has_more = worker->user->n_workers > user->n_workers + 1;
        bool may_go = has_more || (user->n_workers == 0 && worker->load == 0);
        if (worker->state == WORKER_ACTIVE && may_go && (!spare || is_missed_less(worker, spare)))
            spare = worker;
    }
    return spare;
}

static bool make_room(const struct user *user)
{
    struct daemon *daemon = user->daemon;
    size_t usual = budget_usual_workers(daemon);
    if (daemon->pool.n_active < usual)
        return true;
    struct worker *spare = spare_for(user);
    if (spare)
        retire(spare);
    return spare || (user->n_workers == 0 && daemon->pool.n_active < 2 * usual);
}

struct worker *staffing_pick(struct user *user)
{
    struct daemon *daemon = user->daemon;
    struct worker *best = least_busy(user);
    bool needs_more = !best || best->load > 0 || best->n_files >= daemon->budget.files_per_worker;
    if (needs_more && user->n_workers == user->wanted_workers &&
        user->wanted_workers < daemon->options.workers && make_room(user))
        user->wanted_workers++;
    else if (best)
        return best;
    pool_fill(user);
    return least_busy(user);
}

void staffing_tick(struct daemon *daemon, int64_t now)
{
    bool shared = daemon->options.is_shared;
    struct worker *worker;
    TAILQ_FOREACH (worker, &daemon->pool.workers, in_pool)
        if (shared && worker->state == WORKER_ACTIVE && worker->load + worker->n_files == 0 &&
            now - worker->asked_at > IDLE_TIME)
            retire(worker);
    FOREACH_USER (user, &daemon->users) {
        if (shared && user->n_connections == 0)
            user->wanted_workers = user->n_workers;
        if (user->n_workers < user->wanted_workers)
            pool_fill(user);
    }
}
