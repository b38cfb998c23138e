/*
 * Catalogs: sealed copies of a version's small answers, which readers map. One is made when a
 * reader asks, and kept for a little while for the next.
 */
#ifndef SERVER_CATALOG_H
#define SERVER_CATALOG_H

#include "server/cache.h"

struct catalog {
    struct version *version;
    TAILQ_ENTRY(catalog) in_age;
    int fd;
    uint64_t size, n_answers;
    size_t n_known; /* how many answers the version had, small or not */
    int64_t used_at;
};

/* A recent catalog of the version, or NULL if too little is known to be worth one. */
const struct catalog *catalog_obtain(struct version *version);
/* Takes NULL. */
void catalog_free(struct catalog *catalog);
void catalogs_expire(struct cache *cache, int64_t now);

#endif
