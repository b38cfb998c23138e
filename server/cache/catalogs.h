/*
 * The catalogs that replies bring from the cache. A small one is made for its reply and goes
 * inline. A large one lies in shared memory, and kept a little while for the next reader.
 */
#pragma once

#include "server/cache/answer_cache.h"

struct shared_catalog {
    struct version *version;
    TAILQ_ENTRY(shared_catalog) in_age;
    int fd;
    struct charge bytes, count;
    size_t n_known; /* how many answers the version had when the catalog was made */
    int64_t used_at;
};

struct chosen_catalog {
    struct bytes content; /* valid until the next call; if it is shared, only the size is set */
    int shared_fd;        /* borrowed, or -1 */
    uint64_t n_known;     /* how many answers the version had, if the catalog is whole; else 0 */
};

/* `n_hits` is the number of the reply's answers if all came from the cache, and else 0. */
struct chosen_catalog catalog_choose(struct version *version, const struct catalog_request *request,
                                     size_t n_hits);
/* Takes NULL. */
void catalog_free(struct shared_catalog *catalog);
void catalogs_expire(struct answer_cache *cache, int64_t now);
