/*
 * The files that stay open between jobs, each under a handle. They have no descriptor, which would
 * keep a deleted file's blocks and its file system's mount, unless they wait for looking ahead
 * or for a line's follow-up.
 */
#pragma once

#include "server/worker/files/hdf5_file.h"

typedef VECTOR(uint64_t) handle_vector;

/* Sweeps look for the file at `path`, unless that is empty. */
void kept_file_add(struct hdf5_file *file, uint64_t handle, struct bytes path);
struct hdf5_file *kept_file_find(uint64_t handle);
/* The kept file with this stamp and fingerprint, or NULL. */
struct hdf5_file *kept_file_find_version(const struct expected_stamp *expected);

/* Forgets a file, and leaves its close for a moment when no reader waits. Takes NULL. */
void kept_file_drop(struct hdf5_file *file);
/* Closes one of the dropped files. False if there is none. */
bool kept_files_close_dropped(void);
/* Drops the files that have changed or left their paths, and appends their handles. */
void kept_files_sweep(handle_vector *changed, handle_vector *deleted);

/* Ends a job on a kept file. If it `waits` for looking ahead, it keeps the job's descriptor. */
void kept_file_end_job(struct hdf5_file *file, bool waits);
/* Lets this one file keep its descriptor for a follow-up, in place of the last. Takes NULL. */
void kept_files_attend(struct hdf5_file *file);
const struct hdf5_file *kept_files_attended(void);
/* The waiting file that was asked about last, as its reader is the likeliest to come back. */
struct hdf5_file *kept_files_next_waiting(void);
/* How many of the waiting files have been asked about more than once. */
size_t kept_files_backlog(void);
/* Ends the wait of files that were deleted, or have waited too long. Call it between jobs. */
void kept_files_check_waiting(void);
