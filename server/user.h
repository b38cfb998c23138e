/* What the daemon keeps for one uid. Users share the budgets, and nothing else. */
#ifndef SERVER_USER_H
#define SERVER_USER_H

#include <sys/queue.h>

#include "proto/util/table.h"
#include "server/quarantine.h"

struct user {
    struct table_entry entry;
    struct daemon *daemon;
    uid_t uid;
    bool is_served; /* the daemon reads files for it */
    bool is_admin;  /* it sees and evicts everybody's files, and may stop the daemon */

    struct table versions;            /* by device and inode */
    TAILQ_HEAD(, memo) by_age;        /* their answers, the least recently used first */
    size_t n_workers, wanted_workers; /* in service */

    /* What it holds of the budgets. */
    size_t n_processes, n_connections, n_fds, n_open_files;
    uint64_t cache_bytes, segment_bytes;
    size_t n_unread_fds;      /* sent to its readers, and perhaps not taken */
    uint64_t abandoned_bytes; /* of those in connections that have ended */
    uint64_t weight;          /* for whoever is choosing among users */

    struct quarantine quarantine;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument */
#define FOREACH_USER(user, users)                                                                  \
    for (struct user *user = (struct user *)(users)->first; (user);                                \
         (user) = (struct user *)table_next(&(user)->entry))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Finds or adds it. NULL if memory ran out. */
struct user *user_obtain(struct daemon *daemon, uid_t uid);
/* Frees those that hold nothing. */
void users_forget_idle(struct table *users);
/* The one with the greatest `weight`, or NULL if none has any. It sets them all to 0 again. */
struct user *users_take_heaviest(const struct table *users);

static inline bool user_may_see(const struct user *viewer, const struct user *owner)
{
    return viewer == owner || viewer->is_admin;
}

#endif
