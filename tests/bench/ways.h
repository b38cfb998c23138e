/* The ways that suit any list of reads. */
#pragma once

#include "tests/bench/job.h"

extern const struct way hdf5_reopening;
extern const struct way hdf5_keeping_files; /* opens each at its first read, on the clock */
extern const struct way hdf5_files_held, hdf5_datasets_held, hdf5_tuned;
extern const struct way floor_by_pread; /* for whole reads of contiguous datasets */
extern const struct way h5c_singly, h5c_batched, h5c_prefetching;

/* Opens the dataset of the job's first read. */
hid_t open_first_dataset(const struct run *run);
h5c_request request_for(const struct run *run, const struct read *read);
