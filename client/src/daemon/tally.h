/*
 * One job's own counts, for the summary at its end. Whoever prints that makes a memfd, and names it
 * in TALLY_VARIABLE. All of the job's processes add to it, with a daemon or without.
 */
#pragma once

#include <limits.h>

#include "proto/rpc/counters.h"

struct tally {
    _Atomic uint64_t counts[N_READER_COUNTERS];
    _Atomic uint64_t n_files; /* that were read, once for each process */
    struct example {
        atomic_bool is_taken;
        char path[PATH_MAX];
    } examples[N_READER_COUNTERS - SERVED_FOR_REQUEST];
};

/* NULL unless tally_attach has found one. */
extern struct tally *job_tally;

/* Only the first call looks for it. */
void tally_attach(void);
/* Keeps the first path that is given for a reason. */
void tally_note_example(enum reader_counter reason, const char *path);
/* Empty if there is none. */
struct bytes tally_example(enum reader_counter reason);
