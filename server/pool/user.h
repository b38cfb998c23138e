/* What the daemon keeps for one uid. Users share the budgets, and nothing else. */
#pragma once

#include "server/cache/answer_cache.h"
#include "server/cache/quarantine.h"

struct worker_pool;

/* See background_queue.h. */
struct background_queue {
    TAILQ_HEAD(, job) jobs;
    struct job *running;
    struct charge fds; /* one for each waiting job */
    size_t bytes;
    int64_t delayed_until;
};

struct user {
    struct table_entry entry;
    struct worker_pool *pool;
    uid_t uid;
    bool may_read; /* the daemon serves this user's asks */
    bool is_admin; /* may see and evict everybody's files, and stop the daemon */
    struct charge count;
    struct account held;
    size_t wanted_workers; /* how many workers should be in service */
    uint64_t weight;       /* scratch, for users_take_heaviest */
    int64_t credit;        /* what looking ahead may still spend; see look_ahead.h */
    uint64_t n_lone_asks;  /* of the kind that prompts looking ahead */
    uint64_t recent_prefetched, recent_blocks; /* answers and disk blocks of recent look-aheads */
    struct background_queue background;
    struct partition cache;
    int known_files_fd; /* of `cache.known`, for the user's workers */
    struct quarantine quarantine;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument */
#define FOREACH_USER(user, users)                                                                  \
    for (struct user *user = (struct user *)(users)->first; (user);                                \
         (user) = (struct user *)table_next(&(user)->entry))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Finds or adds the user. NULL if memory ran out. */
struct user *user_obtain(struct worker_pool *pool, uid_t uid);
/* Frees the users that hold nothing, and so forgets their quarantines. */
void users_forget_idle(struct table *users);
/* The user with the greatest `weight`, or NULL if none has any. Resets all weights to 0. */
struct user *users_take_heaviest(const struct table *users);

static inline bool user_may_see(const struct user *viewer, const struct user *owner)
{
    return viewer == owner || viewer->is_admin;
}
