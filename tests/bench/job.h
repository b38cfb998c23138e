/*
 * A job is a set of files, a fixed list of reads, and several ways to do those reads. To add one,
 * write a file like many.c and give it a row in main.c.
 *
 * The reads come in rounds. Cold and fresh runs do only the first round, and warm runs do them all.
 * Each run is a process of its own, so a job frees nothing, and exits on any failure.
 */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include <h5cclient.h>
#include <hdf5.h>

#include "proto/base.h"

struct run {
    char **paths;       /* of the job's files */
    h5c_client *client; /* NULL for a way that uses libhdf5 */
    char *out;          /* where a round puts its results */
};

struct way {
    const char *label;
    bool uses_daemon;
    void (*prepare)(const struct run *run); /* not timed; may be NULL */
    void (*read_round)(const struct run *run, size_t round);
};

struct job {
    const char *name, *summary;
    size_t n_files, n_rounds, reads_per_round, bytes_per_round;
    void (*write_file)(hid_t file, size_t number);
    void (*plan)(void);     /* draws the reads, once for all the ways */
    const struct way *ways; /* the first uses libhdf5, and the others must match its bytes */
    size_t n_ways;
};

extern const struct job job_many;

/* Both exit on failure. libhdf5 has printed the cause by then. */
hid_t must_hdf5(hid_t result);
void must_h5c(int status);

#endif
