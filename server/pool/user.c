#include "server/pool/user.h"

#include "server/pool/pool.h"

/* Of --memory. That is several slots for each version that the cache has room for. */
#define BYTES_PER_KNOWN_FILE 256

static void user_free(struct user *user)
{
    known_files_deinit(&user->cache.known);
    fd_close(&user->known_files_fd);
    free(user);
}

struct user *user_obtain(struct worker_pool *pool, uid_t uid)
{
    struct user *user = (struct user *)table_find(&pool->users, &uid, sizeof uid);
    if (user || !(user = calloc(1, sizeof *user)))
        return user;
    user->pool = pool;
    user->uid = uid;
    user->credit = FIRST_CREDIT;
    user->may_read = pool->options->is_shared || uid == geteuid();
    user->is_admin = uid == 0 || uid == geteuid();
    user->held.parent = &pool->budget->held;
    TAILQ_INIT(&user->background.jobs);
    partition_init(&user->cache, pool->cache, &user->held);
    user->known_files_fd =
        known_files_create(&user->cache.known, pool->budget->memory / BYTES_PER_KNOWN_FILE);
    user->quarantine.known = user->cache.known;
    if (user->known_files_fd < 0 ||
        !table_add(&pool->users, &user->entry, &user->uid, sizeof user->uid)) {
        user_free(user);
        return NULL;
    }
    CHARGE(&user->count, &pool->budget->held, users, 1);
    return user;
}

void users_forget_idle(struct table *users)
{
    for (struct table_entry *entry = users->first, *next; entry; entry = next) {
        next = table_next(entry);
        struct user *user = (struct user *)entry;
        const struct account *held = &user->held;
        if (held->connections || held->fds || held->processes || held->cache_bytes ||
            user->wanted_workers)
            continue;
        account_close(held);
        charge_refund(&user->count);
        table_remove(users, entry);
        user_free(user);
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
