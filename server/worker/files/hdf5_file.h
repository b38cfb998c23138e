/*
 * Open HDF5 files. Each is one version of a file, opened only once no writer stands in the way.
 * What was read from it counts only after hdf5_file_verify. Those with a handle are kept in a
 * table. The last few live ones are parked between jobs, and stand in for a new open for as long
 * as their read logs hold. None has a descriptor between jobs, which would keep a deleted file's
 * blocks and its file system's mount.
 */
#pragma once

#include "proto/util/table.h"
#include "server/jobs/job.h"
#include "server/worker/files/itinerary.h"
#include "server/worker/hdf5/driver.h"

struct hdf5_file {
    struct table_entry entry;
    uint64_t handle; /* NO_HANDLE unless it is kept */
    hid_t id;
    struct stamp stamp;
    bool live;
    bool stamp_had_settled; /* when a live file was last found current */
    int64_t idle_since;
    char *path; /* where a sweep looks for it, or NULL */
    uint64_t user_block_bytes;
    struct disk_file disk;
    struct itinerary itinerary;
    enum multi_file multi_file;
    struct disk_file
        *others; /* the files on disk after the first, whose stamps the reader checks */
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

/* Starts a job on a kept file. It takes `*fd`, and sets it to -1. */
void hdf5_file_begin_job(struct hdf5_file *file, int *fd);
/* Closes the descriptor. A file that has no handle is closed too, unless it is worth parking. */
void hdf5_file_end_job(struct hdf5_file *file);
/* Closes the files that have been parked for so long. */
void hdf5_files_close_idle(int64_t least_time);

/* False if memory ran out. Sweeps look for it at `path`, unless that is empty. */
bool hdf5_file_keep(struct hdf5_file *file, uint64_t handle, struct bytes path);
struct hdf5_file *hdf5_file_find(uint64_t handle);
/* Closes kept files that have changed or left their paths, and appends their handles. */
void hdf5_files_sweep(handle_vector *changed, handle_vector *deleted);
