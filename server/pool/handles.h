/*
 * The one LRU of open files. A handle is made for the first job on a file, so that later jobs go to
 * the same worker. Once a job has succeeded, the handle counts as open and may evict another. A
 * handle keeps its version in the cache, so outdated versions are dropped through this module.
 */
#pragma once

#include "server/pool/pool.h"

struct handle {
    struct table_entry entry;
    uint64_t id; /* never reused */
    struct version *version;
    struct handle *next_of_version;
    struct worker *worker;
    TAILQ_ENTRY(handle) in_age;
    int64_t used_at;
    size_t n_jobs, n_long_jobs;
    uint64_t last_ask; /* the user's `n_lone_asks` as of its last such ask, or 0 */
    bool has_looked_ahead;
    struct charge open, metadata_bytes; /* the second is libhdf5's cache after the last job */
};

/* NULL if memory ran out. */
struct handle *handle_new(struct version *version, struct worker *worker, uint64_t id);
/* NULL once the handle is closed. */
struct handle *handle_find(const struct worker_pool *pool, uint64_t id);
void handle_touch(struct handle *handle);
/* Counts the handle as open, and evicts what no longer fits, which may be this handle. */
void handle_confirm(struct handle *handle);
/* Has the worker close the file. Frees the handle, and its version if that has no answers. */
void handle_close(struct handle *handle);

/* These two take a version's list of handles. */
size_t handles_count_open(const struct handle *first);
void handles_close_all(struct handle *first);
/* Closes the `n` least recently used files of a user: in `worker`, or anywhere if that is NULL. */
void handles_evict(const struct user *user, const struct worker *worker, size_t n,
                   enum close_cause cause);
void handles_close_idle(struct worker_pool *pool, int64_t now);

/* Frees a version with its answers and its handles. */
void handles_drop_version(struct version *version);
void handles_invalidate(struct worker_pool *pool, struct version *version,
                        enum invalidation_cause cause);
/* The version with this stamp, or NULL. Drops an outdated version. `fingerprint` may be 0. */
struct version *handles_observe(struct user *user, const struct stamp *stamp, uint64_t fingerprint);
