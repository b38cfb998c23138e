/* Sets our figures beside libhdf5's and the targets. */
#pragma once

#include "tests/bench/measure.h"

struct row {
    const char *job, *way;
    const char *state;        /* or whose memory it is */
    bool is_memory;           /* the figures are bytes, and not nanoseconds */
    double ours, usual, best; /* the last two are libhdf5's */
    char *target;             /* NULL if there is none */
    bool is_missed;
};

struct summary {
    struct row *rows;
    size_t n_rows;
};

extern const char *const state_names[N_STATES];

void summary_add(struct summary *summary, const struct job *job, const struct outcome *outcome);
