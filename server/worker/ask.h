/* Carries out a JOB_ASK. */
#ifndef WORKER_ASK_H
#define WORKER_ASK_H

#include "server/jobs/job.h"

struct ask_job {
    uint64_t handle;
    struct ask ask;
};

/* All zeros is an empty one. */
struct ask_result {
    uint64_t flags, n_opens, starved_in_a_row;
    bool starved;
    struct metadata_use metadata;
    struct buffer answers; /* encoded, one after another */
    size_t n_segments;
    int segments[ASK_MAX_QUESTIONS];
};

/* Returns the status of the file as a whole. It sets the descriptors that it takes to -1. */
int ask_run(const struct ask_job *job, int *fds, size_t n_fds, struct ask_result *result);
/* Empties it for the next job. */
void ask_result_reset(struct ask_result *result);

#endif
