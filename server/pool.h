/* The life of workers: starting them, taking them out of service, and judging their deaths. */
#ifndef SERVER_POOL_H
#define SERVER_POOL_H

#include "server/ask.h"
#include "server/budget.h"
#include "server/link.h"
#include "server/process.h"
#include "server/user.h"

enum worker_state {
    WORKER_ACTIVE,
    WORKER_SIDELINED, /* stuck or slow: it keeps that one job, and is dismissed when it reports */
    WORKER_LOST,      /* dying: its job waits for the exit status */
    WORKER_DISMISSED, /* it has no jobs, and only remains to be reaped */
};

enum chore {
    CHORE_NONE,
    CHORE_WANTED,
    CHORE_SENT,
    CHORE_DONE, /* a trim, with no ask since */
};

TAILQ_HEAD(job_list, job);

struct worker {
    struct link link;
    struct process process;
    struct user *user;
    TAILQ_ENTRY(worker) in_pool;
    enum worker_state state;

    struct job_list waiting, sent;
    size_t load, sent_weight; /* the weight of both lists, and of the second */
    uint64_t n_sent, n_reported;
    struct buffer closing; /* handles, encoded */
    size_t n_closing;
    enum chore sweep, trim;
    bool gives_way; /* to a job that needs its memory: it is dismissed at the end of this round */

    size_t n_files;
    struct footprint memory;
    uint64_t newborn_bytes, metadata_bytes;
    int64_t asked_at; /* or started */
    int64_t withdrawn_at;

    struct {
        uint64_t job, steps;
        int64_t cpu_at_job, cpu_at_step, cpu, moved_at;
        bool stuck; /* it has stopped using CPU time */
    } watch;
    struct {
        bool waits;       /* it may still hold a file that an operator has evicted */
        uint64_t barrier; /* once the closes are sent: the first job that is not waited for */
    } eviction;
    uint64_t stuck_job; /* WORKER_SIDELINED */
};

struct pool {
    TAILQ_HEAD(, worker) workers;
    size_t n_active, n_jobs, n_job_fds, n_hungry_jobs;
    uint64_t last_serial;
    bool spawn_failed; /* and was logged */
};

/* Starts workers until the user has those that it wants. False if one did not start. */
bool pool_fill(struct user *user);
/* The sidelined worker behind which an ask about this file must wait, or NULL. */
struct worker *pool_find_stuck(struct user *user, const struct stamp *stamp);

/* The job that the worker is in the middle of, or NULL. */
struct job *pool_running_job(const struct worker *worker);
/* `state` is a word for the log. */
void pool_sideline(struct worker *worker, const char *state);
/* For a worker that has died, or that can no longer be talked to. */
void pool_lose(struct worker *worker);
/* Fails what the worker is busy with, and sets it aside. */
void pool_blame(struct worker *worker, const char *cause);
/* Ends a worker, and replaces it if it was in service. Its jobs are to be asked again. */
void pool_dismiss(struct worker *worker);

/* For SIGCHLD. */
void pool_reap(struct pool *pool);
/* Ends all workers, and waits a bounded time for them. */
void pool_stop(struct pool *pool);

#endif
