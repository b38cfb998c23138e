/* Times every way of a job, and checks that they all read the same bytes. */
#pragma once

#include "tests/bench/job.h"

struct settings {
    const char *folder;
    const char *mirror; /* where a remote job sees that folder */
    unsigned repeats;
    bool ours_only; /* take libhdf5's figures from the last run that measured them, if any */
};

struct figures {
    double time[N_STATES]; /* the best, in nanoseconds per round or read; 0 where nothing ran */
    uint64_t reader_growth, daemon_growth; /* the worst, in bytes */
};

struct outcome {
    uint64_t digests[MAX_ROUNDS]; /* of each round's bytes as first read, or 0 before that */
    struct figures ways[MAX_WAYS];
};

/* The ways take turns. Returns NULL if the job failed, and has then said why. */
const struct outcome *measure(const struct job *job, const struct settings *settings);
