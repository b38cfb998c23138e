/*
 * Open HDF5 files. Each is one version of a file, opened only if no writer has it. What was read
 * from a file counts only after hdf5_file_verify. The last few live files stay open while idle,
 * with no descriptor, and are reused if the blocks that libhdf5 has read from them, their *read
 * log*, are unchanged.
 */
#pragma once

#include <sys/queue.h>

#include "proto/rpc/catalog.h"
#include "proto/util/table.h"
#include "server/jobs/job.h"
#include "server/worker/files/likely_names.h"
#include "server/worker/hdf5/driver.h"

struct hdf5_file {
    struct table_entry entry, by_inode;
    uint64_t handle; /* the daemon's number for a kept file, or NO_HANDLE */
    hid_t id;
    struct stamp stamp;
    uint64_t fingerprint;
    unsigned traits;
    unsigned n_lone_asks; /* of the kind that prompts looking ahead */
    bool is_suspect;      /* it is in the daemon's quarantine */
    bool live;
    bool stamp_had_settled; /* as of the last time that a live file was found current */
    int64_t idle_since;
    char *path; /* where kept_files_sweep looks for the file, or NULL */
    uint64_t user_block_bytes;
    struct disk_file disk;
    struct likely_names likely;
    TAILQ_ENTRY(hdf5_file) in_waiting;
    int64_t waits_since; /* for looking ahead, or 0 */
    bool is_in_backlog;
    struct catalog_builder guesses; /* what looking ahead has found and no line has taken */
    enum multi_file multi_file;
    struct disk_file *others; /* a multi-file's further parts; the reader checks their stamps */
    size_t n_others;
};

bool hdf5_files_init(void);

/*
 * Sets the descriptors that it takes to -1, and adds its H5Fopen calls to `n_opens`. With
 * `was_seen`, the first descriptor has just shown the expected stamp.
 */
int hdf5_file_open(int *fds, size_t n_fds, const struct ask *ask, bool was_seen, uint64_t *n_opens,
                   struct hdf5_file **opened);
void hdf5_file_close(struct hdf5_file *file);
/* H5C_ERR_CHANGED unless the file on disk is still the version that was opened. */
int hdf5_file_verify(const struct hdf5_file *file);

/* Starts a job on a kept file. Takes `*fd`, and sets it to -1. */
void hdf5_file_begin_job(struct hdf5_file *file, int *fd);
/* Ends a job on a file with no handle, and closes it unless it is worth reusing. */
void hdf5_file_end_job(struct hdf5_file *file);
/* Closes the live files that have been idle for at least `least_time`. */
void hdf5_files_close_idle(int64_t least_time);
