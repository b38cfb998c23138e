/* The chunk caches, one for each reach, and their shares of the memory. */
#pragma once

#include <sys/queue.h>

#include "proto/model/stamp.h"
#include "server/quota/budget.h"
#include "server/setup/options.h"

struct chunk_caches {
    const struct options *options;
    const struct budget *budget;
    TAILQ_HEAD(chunk_cache_list, chunk_cache) active, retired; /* the latest to be joined last */
    uint64_t allowance;                                        /* for all together */
    uint64_t resident_bytes;                                   /* at the last tick */
    uint64_t n_evicted;                                        /* by sweepers that have ended */
};

/* A reader's request for its cache. */
struct chunk_applicant {
    uid_t uid;
    struct account *account;
    int socket;
    uint64_t rights;
    int *fds; /* its root folder, then its control groups. Those that are kept become -1 */
    size_t n_fds;
};

struct chunk_figures {
    uint64_t bytes, limit, n_evicted;
};

void chunk_caches_init(struct chunk_caches *caches, const struct options *options,
                       const struct budget *budget);
void chunk_caches_deinit(struct chunk_caches *caches);

/* Returns a new descriptor of the reader's cache, which is made if need be, or -1. */
int chunk_caches_join(struct chunk_caches *caches, const struct chunk_applicant *applicant,
                      size_t *index_bytes);
/* Shares out what open files and layouts leave of --memory, unless --chunk-cache has a size. */
void chunk_caches_allow(struct chunk_caches *caches, uint64_t free_bytes);
void chunk_caches_tick(struct chunk_caches *caches, int64_t now);
/* What they take of --memory. */
uint64_t chunk_caches_charged_bytes(const struct chunk_caches *caches);
struct chunk_figures chunk_caches_measure(const struct chunk_caches *caches);

/* Has the chunks of an outdated version removed soon. */
void chunk_caches_drop_version(struct chunk_caches *caches, uid_t uid, const struct stamp *stamp);
/* Starts removing the chunks of every version of a file, or with NULL of all files. */
void chunk_caches_evict(struct chunk_caches *caches, uid_t uid, const struct stamp *file);
/* Whether that has been done, for one user or with NULL for all. */
bool chunk_caches_have_evicted(struct chunk_caches *caches, const uid_t *uid);
