/*
 * What is known about files: for each user and file one version, and for each version the answers
 * that workers gave, under the bytes of their questions. All answers are in one LRU.
 */
#ifndef SERVER_CACHE_H
#define SERVER_CACHE_H

#include <sys/queue.h>

#include "proto/message.h"
#include "server/user.h"

/* It lasts while it has an answer or a handle. */
struct version {
    struct table_entry entry;
    struct stamp stamp;
    struct user *user;
    struct table answers;
    struct handle *handles; /* one for each worker that has the file */
    struct catalog *catalog;
};

struct cache {
    TAILQ_HEAD(, memo) by_age; /* the least recently used first */
    uint64_t bytes;
    TAILQ_HEAD(, catalog) catalogs; /* likewise */
    size_t n_catalogs;
    uint64_t catalog_bytes;
};

/* The version with this stamp, or NULL. */
struct version *version_find(struct user *user, const struct stamp *stamp);
/* The same for a stamp that the file has right now, so that any other version is dropped. */
struct version *version_observe(struct user *user, const struct stamp *stamp);
/* Finds or adds it. NULL if the file has another version, or memory ran out. */
struct version *version_obtain(struct user *user, const struct stamp *stamp);
void version_free_if_unused(struct version *version);
/* Drops it with its answers and its handles, because the file has changed. */
void version_invalidate(struct version *version);

/* The answer's body lasts until the cache is next changed. */
bool cache_find(struct version *version, struct bytes question, struct answer *answer);
/* Keeps a copy, if it is the kind of answer that holds for as long as the stamp does. */
void cache_offer(struct version *version, struct bytes question, const struct answer *answer);
typedef void answer_visitor(struct bytes question, const struct answer *answer, void *context);
void cache_each(const struct version *version, answer_visitor *visit, void *context);
/* Drops the least recently used answers until at most `bytes` are left. */
void cache_shrink(struct cache *cache, uint64_t bytes);

#endif
