/*
 * A job is a set of files, a fixed list of reads, several ways to do those reads, and targets.
 * To add one, give it a row in one of the job_*.c files.
 *
 * The reads come in rounds. Warm runs do them all, and the others only the first.
 * Each job, and each run of it, is a process of its own, which frees little and exits on failure.
 */
#pragma once

#include <h5cclient.h>
#include <hdf5.h>

#include "proto/util/base.h"

#define MAX_WAYS 7
#define MAX_TARGETS 16
#define MAX_ROUNDS 16
#define MAX_AXES 3

enum state {
    COLD,    /* nobody has read it */
    RESTART, /* reader and daemon are new, and an earlier daemon's store has it */
    FRESH,   /* the daemon has seen it, but this reader is new; for libhdf5, its first pass */
    WARM,    /* this reader has read it before */
    N_STATES
};

struct read {
    size_t file;
    const char *dataset;
    h5c_type type;
    size_t size; /* of the result, in bytes */
    int rank;    /* 0 reads everything */
    uint64_t start[MAX_AXES], count[MAX_AXES];
    const uint64_t *points; /* instead of those two */
    size_t n_points;
    size_t offset; /* of the result among those of its round; the plan sets it */
};

struct run {
    const struct job *job;
    const struct way *way;
    char **paths;
    const struct read *reads; /* round after round */
    const char *socket;       /* NULL, like the client, for a way that uses libhdf5 alone */
    h5c_client *client;
    char *out; /* where a round puts its results */
};

struct way {
    const char *label;
    bool uses_daemon;
    bool keeps_nothing;                     /* so it needs no warming up */
    bool is_only_cold;                      /* otherwise it is another way again */
    bool is_floor;                          /* it uses no library, and knows the addresses */
    bool is_tuned;                          /* libhdf5 gets the job's `tuning` */
    void (*prepare)(const struct run *run); /* not timed; may be NULL */
    void (*read_round)(const struct run *run, const struct read *reads);
    void (*finish)(const struct run *run); /* likewise */
};

/* Jobs may share one, and each takes as many of its files as it needs. */
struct file_kind {
    const char *name;
    void (*write)(hid_t file, size_t number);
};

/* The sieve buffer is off too, unless `keeps_sieve`. */
struct tuning {
    size_t chunk_cache_bytes;
    size_t metadata_cache_bytes; /* 0 leaves the default */
    bool keeps_sieve;
};

struct target {
    const struct way *way;
    enum state state;
    double ratio;              /* the least, of our speed to the other way's */
    const struct way *against; /* default: the job's first */
};

/* A batch is never slower than its loop. */
#define BATCH_BEATS_LOOP                                                                           \
    {&h5c_batched, WARM, 1, &h5c_singly}, {&h5c_batched, FRESH, 1, &h5c_singly},                   \
    {                                                                                              \
        &h5c_batched, COLD, 1, &h5c_singly                                                         \
    }

struct job {
    const char *name, *summary;
    bool is_cliff; /* it runs only on request */

    const struct file_kind *files;
    size_t n_files, n_rounds, reads_per_round; /* each is 1 if left out */
    /* Called for each read in turn, with a seeded drand48. */
    struct read (*draw)(const struct job *job, size_t round, size_t index);

    /* The first is the baseline, libhdf5 at its defaults. The others must match its bytes. */
    const struct way *ways[MAX_WAYS];
    struct tuning tuning;
    bool skips[N_STATES];
    bool is_timed_per_read; /* and not per round */

    /* Conditions, which are the same for every way. Zeros change nothing. */
    const char *daemon_option;
    unsigned n_readers, n_processors, n_descriptors;
    bool drops_page_cache;
    bool is_remote; /* the files are read through h5cmirror */

    struct target targets[MAX_TARGETS];
    uint64_t most_reader_growth, most_daemon_growth; /* bytes, beside the results themselves */
};

/* Each ends with a job that has no name. */
extern const struct job file_jobs[], container_jobs[], array_jobs[], string_jobs[], start_jobs[],
    writer_jobs[];
