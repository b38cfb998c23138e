/* A reader's ask, from the check of its descriptor to its reply. */
#ifndef SERVER_ASK_H
#define SERVER_ASK_H

#include <sys/queue.h>

#include "server/jobs/job.h"

struct connection;

/* How much of a window of jobs one takes. Data weighs more, as its answers can be large. */
#define METADATA_WEIGHT 1
#define DATA_WEIGHT 16

/* One question of an ask that needs a worker. */
struct slot {
    bool answered; /* without the worker */
    int status;
    struct bytes bytes; /* the answer's body if so, else the question */
};

struct job {
    enum job_kind kind;
    struct worker *worker;
    TAILQ_ENTRY(job) in_worker;
    uint64_t number; /* 0 until it is sent, then as the progress page counts */
    uint64_t serial; /* among the jobs of all workers */
    size_t weight;
    bool trim; /* JOB_CLOSE */

    /* JOB_ASK */
    struct connection *connection; /* NULL once nobody waits for the reply */
    LIST_ENTRY(job) in_connection;
    uint64_t request_id, handle_id;
    int64_t asked_at;
    enum spread spread;
    int *fds; /* one for each file on disk; -1 once it is sent */
    size_t n_fds;
    struct claim claim; /* with the age that we can prove, if that is more */
    struct stamp seen;
    struct stamp whole; /* `seen`, but it also moves with the other files on disk */
    bool live;          /* by `whole`, when it was asked */
    bool cacheable;     /* the two stamps agree, and it is a single file that is not live */
    bool hungry;        /* it is to have all the free memory */
    bool has_all;       /* and it got that */
    uint64_t allowance; /* once it is sent */
    size_t bytes, n_slots;
    struct slot slots[];
};

/* Replies from the cache, or starts a job, which takes the frame's descriptors. */
void ask_start(struct connection *connection, uint64_t id, const struct ask *ask,
               struct frame *frame);
/* Replies with the file's catalog, if that has more than `n_had` answers. */
void ask_for_catalog(struct connection *connection, uint64_t id, const struct stamp *claimed,
                     uint64_t n_had, int fd);
/* The questions that the worker must answer. */
void ask_remainder(const struct job *job, struct ask *ask);
/* Takes what follows the report in a worker's frame, and replies. False if it is malformed. */
bool ask_finish(struct job *job, struct cursor *in, struct frame *frame, bool starved);
/* Replies with a failure, if somebody still waits. The job stays with its worker. */
void ask_fail(struct job *job, int status, const char *cause);
/* The same, but unless `slot` is NULL only it fails, and the others are to be asked again. */
void ask_fail_slot(struct job *job, const struct slot *slot, int status, const char *cause);
/* The slot of the question that the worker knows by this index, or NULL. */
const struct slot *ask_slot_of(const struct job *job, uint64_t index);
/* Parts the job from its connection, with no reply. */
void ask_detach(struct job *job);

#endif
