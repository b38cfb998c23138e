/*
 * The pool: every user's workers, with their jobs and open files. This file has the state that the
 * folder shares, and the measures of the processes' memory.
 *
 * A worker is active from its start until it is withdrawn, and never again. Only an active one has
 * handles and is sent jobs. Its struct lasts until the process has been reaped.
 */
#pragma once

#include "server/chunks/chunk_caches.h"
#include "server/os/idle_cpus.h"
#include "server/os/link.h"
#include "server/os/process.h"
#include "server/pool/user.h"
#include "server/setup/options.h"

#define EXIT_PATIENCE (2 * SECOND) /* a worker that is stuck in the kernel may never exit */

enum worker_state {
    WORKER_ACTIVE,
    WORKER_DRAINING,  /* stuck or slow: it keeps its running job, and is dismissed after that */
    WORKER_LOST,      /* dying: its job waits for the exit status */
    WORKER_DISMISSED, /* it has no jobs, and only remains to be reaped */
};

enum maintenance {
    MAINTENANCE_NONE,
    MAINTENANCE_WANTED,
    MAINTENANCE_SENT,
    MAINTENANCE_DONE, /* a trim has finished, and no ask has run since */
};

/* Why a file was closed. The first two are evictions. */
enum close_cause {
    CLOSED_FOR_MAX_FILES,
    CLOSED_FOR_MEMORY,
    CLOSED_WHEN_IDLE,
    CLOSED_ON_REQUEST,
    N_CLOSE_CAUSES
};

enum invalidation_cause {
    INVALID_FOR_CHANGE,
    INVALID_FOR_DELETION,
    INVALID_FOR_WRITER,
    N_INVALIDATION_CAUSES
};

TAILQ_HEAD(job_list, job);

/* The daemon's part in a line. All zeros is a free slot. */
struct worker_line {
    struct worker_line **home; /* the session's pointer to it */
    int socket;                /* a copy of the worker's end */
    int64_t used_at;
    unsigned waste; /* grows when the daemon had the answer, and shrinks otherwise */
    struct charge count, fd;
};

struct worker {
    struct link link;
    struct process process;
    struct worker_pool *pool;
    struct user *user;
    TAILQ_ENTRY(worker) in_pool;
    enum worker_state state;
    struct charge as_process, in_service;
    struct account held; /* what its jobs and handles are charged */

    struct job_list waiting, sent;
    uint64_t n_sent, n_reported;
    VECTOR(uint64_t) closing; /* handles that it has yet to be told to close */
    struct job *own;          /* the job that its journal has started and not reported */
    uint64_t own_handles;     /* the first of the handles that it may make */
    uint64_t own_allowance;   /* the memory that its own jobs were last allowed */
    struct worker_line lines[MOST_LINES];
    bool is_broken; /* its journal is malformed */
    enum maintenance sweep, trim;
    bool preempted; /* a job needs its memory, so it is dismissed at the end of this round */
    uint64_t baseline_bytes; /* its private memory before its first ask */
    int64_t asked_at;        /* when it last got a job, or was started */
    int64_t withdrawn_at;
    uint64_t last_job; /* WORKER_DRAINING: the number of the job that it keeps */

    struct {
        uint64_t job, steps; /* `job` is a serial */
        int64_t cpu_at_job, cpu_at_step, cpu, moved_at;
        bool stuck; /* it has stopped using CPU time */
    } watch;
    struct {
        bool waits;       /* it may still hold a file that an operator has evicted */
        uint64_t barrier; /* once the closes are sent: the first job that is not waited for */
    } eviction;
};

struct worker_pool {
    const struct options *options;
    struct loop *loop;
    struct budget *budget;
    struct answer_cache *cache;
    struct chunk_caches chunks;

    struct table users; /* by uid */
    TAILQ_HEAD(, worker) workers;
    struct table handles;                /* by id */
    TAILQ_HEAD(, handle) handles_by_age; /* the least recently used first */
    uint64_t last_job_serial, last_handle_id, n_workers_started;
    struct process self;
    uint64_t traffic_at_measure;
    uint64_t used_at_sharing; /* pool_used_bytes when the chunk caches were last given the rest */
    int64_t swept_at, trickled_at;
    struct buffer journal_record; /* the one that is being read */
    struct parser journal_parser; /* the loop's parser may be in the middle of a request */
    struct learning_pace {
        struct idle_watch watch;
        int64_t started_at, trickles_at; /* of background asks: the last, and the next if busy */
    } pace;
    bool spawn_failed; /* the last start of a worker failed, and that was logged */

    uint64_t closes[N_CLOSE_CAUSES], invalidations[N_INVALIDATION_CAUSES];
    uint64_t file_misses, restarts, prefetched, prefetch_hits;
    uint64_t metadata_questions, metadata_hit_ppm; /* the hit rates are summed over the questions */
};

/* Borrows its arguments. False, and logged, if it fails. Call pool_deinit whatever the result. */
bool pool_init(struct worker_pool *pool, const struct options *options, struct loop *loop,
               struct budget *budget, struct answer_cache *cache);
/* Workers and connections must have ended. */
void pool_deinit(struct worker_pool *pool);

void pool_measure_self(struct worker_pool *pool);
/* Gives the daemon's free heap back to the kernel, and measures again. */
void pool_trim_self(struct worker_pool *pool);
/* What counts against --memory, by the latest measures and reports. Chunks get what is left. */
uint64_t pool_used_bytes(const struct worker_pool *pool);
/* The summed PSS of all processes, and the segments. */
uint64_t pool_resident_bytes(struct worker_pool *pool);
/* Whether freeing this much memory is worth losing what is cached in it. */
bool pool_is_worth_freeing(const struct worker_pool *pool, uint64_t bytes);
/* How much memory replacing the worker would free. */
uint64_t worker_growth(const struct worker *worker);

static inline bool worker_is_alive(const struct worker *worker)
{
    return worker->state == WORKER_ACTIVE || worker->state == WORKER_DRAINING;
}
