/*
 * Catalogs: sealed copies of a version's small answers, which readers map. One is made when a
 * reader asks, and kept for a little while for the next.
 */
#pragma once

#include "server/cache/answer_cache.h"

struct sealed_catalog {
    struct version *version;
    TAILQ_ENTRY(sealed_catalog) in_age;
    int fd;
    struct charge bytes, count;
    uint64_t n_answers;
    size_t n_known; /* how many answers the version had, small or not */
    int64_t used_at;
};

/* A recent catalog of the version, or NULL if too little is known to be worth one. */
const struct sealed_catalog *catalog_obtain(struct version *version);
/* Takes NULL. */
void catalog_free(struct sealed_catalog *catalog);
void catalogs_expire(struct answer_cache *cache, int64_t now);
