/*
 * Jobs, from the queue of a worker to their outcome. A job belongs to its worker: it waits, is
 * sent, and is freed after its report or with the worker. Its requester is given one outcome at
 * most, which may come earlier. That callback is the only call from the pool to the layers above.
 */
#pragma once

#include "server/os/waiting_fd.h"
#include "server/pool/pool.h"

/* A job's share of a worker's window. A read of data weighs more, as its answers can be large. */
#define METADATA_WEIGHT 1
#define DATA_WEIGHT 16
#define LONG_JOB_QUESTIONS 32
#define OWN_JOB UINT64_MAX /* the `number` of a job that its worker has started by itself */
#define ANSWER_AGAIN ((struct answer){.status = STATUS_AGAIN, .body = {"", 0}})

struct job_outcome {
    int status; /* if not H5C_OK, only `cause` is set */
    const char *cause;
    uint64_t flags;
    const struct answer *answers;
    size_t n_answers;
    int *fds; /* one for each answer in a segment; to keep one, set it to -1 */
    struct catalog_request wanted;
    struct bytes catalog;    /* the worker's, if it has sent one */
    struct version *version; /* if not NULL, the source of a catalog when the worker sent none */
};

/* Whoever waits for jobs. */
struct requester {
    void (*deliver)(struct requester *requester, uint64_t request_id,
                    const struct job_outcome *outcome);
    struct job_list jobs;
    struct account held;     /* the load and bytes of its jobs */
    uint64_t last_handle_id; /* of its latest job */
    bool stays_in_file;      /* the job before that had the same handle */
};

/* One question of an ask. */
struct job_slot {
    bool answered; /* the daemon answered it without a worker */
    int status;
    struct bytes bytes; /* the answer's body if `answered`, else the question */
};

struct job {
    enum job_kind kind;
    struct worker *worker;
    TAILQ_ENTRY(job) in_worker;
    uint64_t number; /* 0 until it is sent; then its value of `jobs_started` in struct progress */
    uint64_t serial; /* among the jobs of all workers */
    size_t weight;
    struct {
        struct charge load, sent_load, fds, exclusive, requester_load, requester_bytes;
    } charges;
    bool trim; /* JOB_CLOSE */

    /* JOB_ASK. A JOB_LOOK_AHEAD has only the handle and the stamps. */
    struct requester *requester; /* NULL once nobody waits for the outcome */
    TAILQ_ENTRY(job) in_requester;
    uint64_t request_id, handle_id;
    int64_t asked_at;
    enum multi_file multi_file;
    struct catalog_request catalog;
    int *fds; /* one for each file on disk; -1 once it is sent */
    size_t n_fds;
    struct waiting_fd in_background; /* its descriptor, while it waits in the background queue */
    struct expected_stamp expected;  /* with the age that we can prove, if that is more */
    struct stamp seen;               /* the stamp that the first descriptor showed */
    struct stamp whole;              /* `seen`, mixed with the stamps of a multi-file's members */
    bool live;                       /* whether `whole` was live at the time of the ask */
    bool cacheable;     /* `seen` is the expected stamp, of a single file that is not live */
    bool exclusive;     /* the job needs all the free memory */
    bool has_all;       /* the job was given all the free memory */
    uint64_t allowance; /* the memory that the job may take; set when it is sent */
    size_t bytes, n_slots;
    struct job_slot slots[];
};

/* Whether the job takes long enough to pay for opening its file in one more worker. */
static inline bool job_is_long(const struct job *job)
{
    return job->weight == DATA_WEIGHT || job->n_slots >= LONG_JOB_QUESTIONS;
}

static inline struct answer slot_answer(const struct job_slot *slot)
{
    return (struct answer){.status = slot->status, .body = slot->bytes};
}

/* A copy of `model` and the slots' bytes, with room for its descriptors. NULL if memory ran out. */
struct job *job_new(const struct job *model, const struct job_slot *slots, size_t n_slots);
/* Gives the job to the worker. Takes over `fds`. `requester` may be NULL. */
void job_enqueue(struct job *job, struct worker *worker, struct requester *requester, int *fds);
void job_note_sent(struct job *job);
/* Makes the job the worker's own one. */
void job_adopt(struct job *job, struct worker *worker);
/* Removes the job from its worker and frees it. No report on it may be read afterwards. */
void job_free(struct job *job);
/* Abandons all the requester's jobs, and delivers no outcome. */
void requester_deinit(struct requester *requester);

/* The job that the worker is in the middle of, as of its journal's last reading; or NULL. */
struct job *job_running(const struct worker *worker);
struct job *job_running_ask(const struct worker *worker);
/* The question of a running job that its worker is busy with, or NULL. */
const struct job_slot *job_running_slot(const struct job *job);

/* The next three calls deliver an outcome, if somebody still waits. None of them frees the job. */
void job_fail(struct job *job, int status, const char *cause);
/* Fails one question, and has the others asked again. With NULL, it fails the whole job. */
void job_fail_slot(struct job *job, const struct job_slot *slot, int status, const char *cause);
/* Delivers and caches the rest of a worker's frame, after the report. False if it is malformed. */
bool job_finish(struct job *job, struct cursor *in, struct frame *frame, bool declined);
/* Caches a worker's catalog. Returns the version that took the answers, or NULL. */
struct version *job_keep_catalog(const struct job *job, struct bytes catalog);
