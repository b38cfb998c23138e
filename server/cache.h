/*
 * What is known about files: for each user and file one version, and for each version the answers
 * that workers gave, under the bytes of their questions. Each user's answers are in one LRU.
 */
#ifndef SERVER_CACHE_H
#define SERVER_CACHE_H

#include <sys/queue.h>

#include "proto/rpc/message.h"
#include "server/stats.h"
#include "server/user.h"

/* It lasts while it has an answer or a handle. */
struct version {
    struct table_entry entry;
    struct stamp stamp;
    struct user *user;
    struct table answers;
    struct handle *handles; /* one for each worker that has the file */
    struct catalog *catalog;
    int64_t made_by; /* its stamp, on the monotonic clock */

    /* For operators. */
    TAILQ_ENTRY(version) in_cache;
    uint64_t serial, bytes, hits;
    int64_t seen_at, used_at;
    char path[];
};

struct cache {
    TAILQ_HEAD(, version) versions; /* of all users, the oldest first */
    uint64_t last_serial, bytes;
    TAILQ_HEAD(, catalog) catalogs; /* the least recently used first */
    size_t n_catalogs;
    uint64_t catalog_bytes;
};

/* Whichever version of the stamp's file the user has, or NULL. */
struct version *version_of_file(struct user *user, const struct stamp *stamp);
/* The version with this stamp, or NULL. */
struct version *version_find(struct user *user, const struct stamp *stamp);
/* The same for a stamp that the file has right now, so that any other version is dropped. */
struct version *version_observe(struct user *user, const struct stamp *stamp);
/* Finds or adds it, named after `fd`. NULL if the file has another version, or memory ran out. */
struct version *version_obtain(struct user *user, const struct stamp *stamp, int fd);
/* Keeps a version that has no answers yet, so that it ages. */
void version_note_sighting(struct user *user, const struct stamp *stamp, int fd);
/* Takes note that its stamp is at least this old, and returns the most that is proven. */
int64_t version_learn_age(struct version *version, int64_t age);
size_t version_count_open(const struct version *version);
void version_free_if_unused(struct version *version);
/* Frees it with its answers and its handles. */
void version_drop(struct version *version);
void version_invalidate(struct version *version, enum invalidation_cause cause);

/* The answer's body lasts until the cache is next changed. */
bool cache_find(struct version *version, struct bytes question, struct answer *answer);
/* Keeps a copy, if it is the kind of answer that holds for as long as the stamp does. */
void cache_offer(struct version *version, struct bytes question, const struct answer *answer);
typedef void answer_visitor(struct bytes question, const struct answer *answer, void *context);
void cache_each(const struct version *version, answer_visitor *visit, void *context);
/* Drops the user's least recently used answers until it has at most `bytes`. */
void cache_shrink_user(struct user *user, uint64_t bytes);
/* Drops answers of those who have the most, until all have at most `bytes` together. */
void cache_shrink(struct daemon *daemon, uint64_t bytes);

#endif
