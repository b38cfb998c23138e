/*
 * Open HDF5 files. Each is one version of a file, opened only if no writer has it. What was read
 * from a file counts only after hdf5_file_verify. Files with a handle are kept in a table. The last
 * few live files stay open while idle, and are reused if the blocks that libhdf5 has read from
 * them, their *read log*, are unchanged. Between jobs no file has a descriptor, which would keep a
 * deleted file's blocks and its file system's mount.
 */
#pragma once

#include "proto/util/table.h"
#include "server/jobs/job.h"
#include "server/worker/files/likely_names.h"
#include "server/worker/hdf5/driver.h"

struct hdf5_file {
    struct table_entry entry;
    uint64_t handle; /* the daemon's number for a kept file, or NO_HANDLE */
    hid_t id;
    struct stamp stamp;
    bool live;
    bool stamp_had_settled; /* as of the last time that a live file was found current */
    int64_t idle_since;
    char *path; /* where hdf5_files_sweep looks for the file, or NULL */
    uint64_t user_block_bytes;
    struct disk_file disk;
    struct likely_names likely;
    enum multi_file multi_file;
    struct disk_file *others; /* a multi-file's further parts; the reader checks their stamps */
    size_t n_others;
};

typedef VECTOR(uint64_t) handle_vector;

bool hdf5_files_init(void);

/* Sets the descriptors that it takes to -1, and adds its H5Fopen calls to `n_opens`. */
int hdf5_file_open(int *fds, size_t n_fds, const struct ask *ask, uint64_t *n_opens,
                   struct hdf5_file **opened);
void hdf5_file_close(struct hdf5_file *file);
/* H5C_ERR_CHANGED unless the file on disk is still the version that was opened. */
int hdf5_file_verify(const struct hdf5_file *file);

/* Starts a job on a kept file. Takes `*fd`, and sets it to -1. */
void hdf5_file_begin_job(struct hdf5_file *file, int *fd);
/* Closes the descriptor. A file with no handle is closed too, unless it is worth reusing. */
void hdf5_file_end_job(struct hdf5_file *file);
/* Closes the live files that have been idle for at least `least_time`. */
void hdf5_files_close_idle(int64_t least_time);

/* False if memory ran out. Sweeps look for the file at `path`, unless that is empty. */
bool hdf5_file_keep(struct hdf5_file *file, uint64_t handle, struct bytes path);
struct hdf5_file *hdf5_file_find(uint64_t handle);
/* Closes kept files that have changed or left their paths, and appends their handles. */
void hdf5_files_sweep(handle_vector *changed, handle_vector *deleted);
