/*
 * The churn test. Every element says which file, dataset, version and position it belongs to, and
 * how long its dataset is. Writers publish their versions in shared memory, so that a reader can
 * tell which ones a read may have returned.
 */
#pragma once

#include <stdatomic.h>

#include "tests/bench/support.h"

#define PATH_BYTES 108
#define MOST_READERS 16
#define N_WRITERS 2
#define MOST_FILES 256
#define LEAST_LENGTH 256
#define MOST_LENGTH 512
#define N_STATUSES 32
#define HANG_TIME (60 * SECOND)

enum storage {
    PLAIN,
    DEFLATED,
    SERVED,
    N_STORAGES
};

static const char *const dataset_names[N_STORAGES] = {"plain", "deflated", "served"};

enum change {
    RENAME_OVER,
    RECREATE,
    UPDATE,
    COPY_OVER,
    TRUNCATE_AND_COPY,
    DELETE_AND_COPY,
    N_CHANGES
};

enum phase {
    WARMING,
    CHURNING,
    ENDING,
};

struct file_state {
    char path[PATH_BYTES], readers_path[PATH_BYTES];
    _Atomic uint64_t oldest, newest; /* the versions that the path can have now */
    _Atomic uint64_t changes;        /* odd during one */
    uint64_t length;                 /* for its writer alone */
};

struct usage {
    uint64_t descriptors, bytes;
};

struct reader_state {
    _Alignas(64) _Atomic uint64_t reads;
    _Atomic uint64_t calls;
    uint64_t batched, served, overlapped, wrong;
    uint64_t refusals[N_STATUSES], unexplained;
    struct usage before, after;       /* without the descriptors of data files */
    uint64_t kept_before, kept_after; /* which are these */
};

struct writer_state {
    _Atomic uint64_t calls;
    _Atomic uint64_t changes[N_CHANGES];
};

/* In memory that all the processes share. */
struct churn {
    uint64_t seed, n_readers, n_files;
    const char *folder;
    const char *write_in, *read_in; /* the files' folder, perhaps by two mounts */
    char socket[PATH_BYTES];
    _Atomic enum phase phase;
    _Atomic unsigned n_warm, latest_changed;
    _Atomic uint64_t outages; /* odd while there is no daemon */
    struct file_state files[MOST_FILES];
    struct reader_state readers[MOST_READERS];
    struct writer_state writers[N_WRITERS];
};

static inline uint64_t element(uint64_t version, uint64_t length, unsigned file,
                               enum storage storage, uint64_t index)
{
    return version << 32 | length << 22 | file << 12 | (unsigned)storage << 10 | index;
}

static inline uint64_t version_of(uint64_t value)
{
    return value >> 32;
}

static inline uint64_t length_of(uint64_t value)
{
    return value >> 22 & 1023;
}

/* Each process has its own sequence. */
void random_start(uint64_t seed, unsigned process);
unsigned random_below(uint64_t limit);
/* Counts its descriptors, and its anonymous resident memory. */
void usage_add(struct usage *usage, pid_t pid);
/* Counts this process's descriptors of data files, deleted ones too, and its others. */
void descriptors_count(uint64_t *of_data, uint64_t *others);

void files_create(struct churn *churn);
void writer_run(struct churn *churn, unsigned number);
void reader_run(struct churn *churn, unsigned number);

/* Returns once it answers. */
pid_t daemon_launch(const struct churn *churn);
/* False if it has none at the moment. */
bool daemon_kill_worker(pid_t daemon);
uint64_t daemon_figure(const struct churn *churn, const char *name);
/* Of the daemon and its workers. */
struct usage daemon_usage(pid_t daemon);

void report_count(uint64_t count, const char *what, const char *detail);
/* Prints the counts, and returns whether all is well. */
bool report(const struct churn *churn, struct usage daemon_before, struct usage daemon_after);
