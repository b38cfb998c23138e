/*
 * The one LRU of open files. A handle is given out with the first job on a file, so that later jobs
 * follow it to the same worker. It counts as open, and pushes another out, once a job has
 * succeeded.
 */
#ifndef SERVER_HANDLE_H
#define SERVER_HANDLE_H

#include "server/cache.h"

struct worker;

struct handle {
    struct table_entry entry;
    uint64_t id; /* never used again */
    struct version *version;
    struct handle *next_of_version;
    struct worker *worker;
    TAILQ_ENTRY(handle) in_age;
    int64_t used_at;
    size_t n_jobs;
    uint64_t metadata_bytes; /* in libhdf5's cache, after the last job */
    bool open;
};

struct handles {
    struct table by_id;
    TAILQ_HEAD(, handle) by_age; /* the least recently used first */
    uint64_t last_id, n_open;
};

/* NULL if memory ran out. */
struct handle *handle_new(struct version *version, struct worker *worker);
/* NULL once it is closed. */
struct handle *handle_find(const struct handles *handles, uint64_t id);
void handle_touch(struct handle *handle);
/* Counts it as open, and evicts what no longer fits, which may be this handle. */
void handle_confirm(struct handle *handle);
/* Tells its worker, and frees it, with its version if that has no answers. */
void handle_close(struct handle *handle);

void handles_close_all_of(struct version *version);
/* Closes the `n` least recently used files of a user: in `worker`, or anywhere if that is NULL. */
void handles_evict(const struct user *user, const struct worker *worker, size_t n,
                   enum close_cause cause);
/* Closes all the handles of a worker that takes no more jobs. */
void handles_disown(struct handles *handles, const struct worker *worker);
void handles_close_unused_since(struct handles *handles, int64_t time);

#endif
