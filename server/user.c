#include "server/user.h"

#include "server/daemon.h"

struct user *user_obtain(struct daemon *daemon, uid_t uid)
{
    struct user *user = (struct user *)table_find(&daemon->users, &uid, sizeof uid);
    if (user || !(user = calloc(1, sizeof *user)))
        return user;
    user->daemon = daemon;
    user->uid = uid;
    user->is_served = daemon->options.is_shared || uid == geteuid();
    user->is_admin = uid == 0 || uid == geteuid();
    TAILQ_INIT(&user->by_age);
    if (table_add(&daemon->users, &user->entry, &user->uid, sizeof user->uid))
        return user;
    free(user);
    return NULL;
}

void users_forget_idle(struct table *users)
{
    for (struct table_entry *entry = users->first, *next; entry; entry = next) {
        next = table_next(entry);
        struct user *user = (struct user *)entry;
        if (user->n_connections + user->n_fds + user->n_processes + user->wanted_workers == 0 &&
            !user->versions.first) {
            table_remove(users, entry);
            free(user);
        }
    }
}

struct user *users_take_heaviest(const struct table *users)
{
    struct user *heaviest = NULL;
    uint64_t most = 0;
    FOREACH_USER (user, users) {
        if (user->weight > most) {
            heaviest = user;
            most = user->weight;
        }
        user->weight = 0;
    }
    return heaviest;
}
