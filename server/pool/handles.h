/*
 * The one LRU of open files. A handle is given out with the first job on a file, so that later jobs
 * follow it to the same worker. It counts as open, and pushes another out, once a job has
 * succeeded. It keeps its version in the cache, so an outdated version is dropped from here.
 */
#pragma once

#include "server/os/waiting_fd.h"
#include "server/pool/pool.h"

struct handle {
    struct table_entry entry;
    uint64_t id; /* never used again */
    struct version *version;
    struct handle *next_of_version;
    struct worker *worker;
    TAILQ_ENTRY(handle) in_age;
    int64_t used_at;
    size_t n_jobs, n_long_jobs, n_asks;
    enum interest interest; /* unless that is none, it is in its worker's list to explore */
    TAILQ_ENTRY(handle) in_exploration;
    struct waiting_fd descriptor; /* for looking ahead, while there is more of that to do */
    struct charge descriptor_count;
    bool was_explored;
    struct charge open, metadata_bytes; /* libhdf5's cache, as of its last job */
};

/* NULL if memory ran out. */
struct handle *handle_new(struct version *version, struct worker *worker);
/* NULL once the handle is closed. */
struct handle *handle_find(const struct worker_pool *pool, uint64_t id);
void handle_touch(struct handle *handle);
/* Counts the handle as open, and evicts what no longer fits, which may be this handle. */
void handle_confirm(struct handle *handle);
/* Stops looking ahead in the handle's file. */
void handle_lose_interest(struct handle *handle);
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
/* Returns the cached version with this stamp, or NULL. Drops any other. `fingerprint` may be 0. */
struct version *handles_observe(struct user *user, const struct stamp *stamp, uint64_t fingerprint);
