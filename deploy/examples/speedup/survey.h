/* Chooses what to read from the HDF5 files under a folder, whatever they are called. */
#pragma once

#include <h5cclient.h>
#include <hdf5.h>
#include <sys/stat.h>

#define MAX_SAMPLES 20000
#define MAX_SAMPLE_BYTES ((size_t)4 << 20)

/* A dataset of numbers or, if it is large, its first elements. */
struct sample {
    char *file, *dataset;
    struct timespec file_changed;
    h5c_type type;
    hid_t hdf5_type; /* the same type, as libhdf5 names it */
    int rank;        /* of `count`; 0 for the whole dataset */
    uint64_t count[H5C_MAX_RANK];
    size_t size;
};

struct survey {
    struct sample samples[MAX_SAMPLES];
    size_t n_samples, n_files, n_bytes;
    size_t n_skipped_files;
    bool is_partial; /* it had enough, and stopped */
};

/* The result is static. NULL, with errno set, if the folder cannot be read. */
struct survey *survey_folder(const char *folder);

/* Opens the file, reads the sample with libhdf5, and closes the file. */
bool read_with_hdf5(const struct sample *sample, void *buffer);
