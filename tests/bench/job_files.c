/* Whole reads of small datasets, by path, from thousands of files. */
#include "tests/bench/job_files.h"

#include <stdlib.h>

#include "tests/bench/files.h"
#include "tests/bench/plan.h"
#include "tests/bench/support.h"
#include "tests/bench/ways.h"

#define N_DATASETS 10
#define N_VALUES 512
#define N_GROUPS 5
#define N_GROUPED 30

static const char *const names[N_DATASETS] = {"d0", "d1", "d2", "d3", "d4",
                                              "d5", "d6", "d7", "d8", "d9"};

static void write_small_file(hid_t file, size_t number)
{
    (void)number;
    for (size_t i = 0; i < N_DATASETS; i++)
        write_noise(file, names[i], H5C_FLOAT64, 1, (hsize_t[]){N_VALUES}, H5P_DEFAULT);
}

const struct file_kind small_files = {"many", write_small_file};

/* Each sweep takes every file once, in a new order, and another dataset from it. */
struct read draw_from_small_files(const struct job *job, size_t round, size_t index)
{
    size_t file = draw_unique(index % job->n_files, job->n_files);
    size_t sweep = round + index / job->n_files;
    return (struct read){file, names[(file + sweep) % N_DATASETS], H5C_FLOAT64,
                         .size = N_VALUES * sizeof(double)};
}

static char *grouped_name(size_t number)
{
    return must_format("group%zu/data%zu", number % N_GROUPS, number / N_GROUPS);
}

static void write_grouped_file(hid_t file, size_t number)
{
    (void)number;
    for (size_t i = 0; i < N_GROUPED; i++) {
        char *name = grouped_name(i), *group = must_format("group%zu", i);
        if (i < N_GROUPS)
            H5Gclose(must_hdf5(H5Gcreate2(file, group, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)));
        write_noise(file, name, H5C_FLOAT64, 1, (hsize_t[]){N_VALUES}, H5P_DEFAULT);
        free(name);
        free(group);
    }
}

static const struct file_kind grouped_files = {"sweep", write_grouped_file};

static struct read draw_from_grouped_files(const struct job *job, size_t round, size_t index)
{
    (void)round;
    size_t drawn = draw_unique(index, job->reads_per_round);
    return (struct read){drawn / N_GROUPED, grouped_name(drawn % N_GROUPED), H5C_FLOAT64,
                         .size = N_VALUES * sizeof(double)};
}

#define SWEEPS(files_, sweeps)                                                                     \
    .files = &small_files, .draw = draw_from_small_files, .is_timed_per_read = true,               \
    .n_files = (files_), .reads_per_round = (files_) * (sweeps)
#define CLIFF .is_cliff = true, .ways = {&hdf5_reopening, &h5c_singly, &h5c_batched}
#define READERS(n)                                                                                 \
    {                                                                                              \
        "readers-" #n, "500 small files, read by " #n " at once", CLIFF, SWEEPS(500, 1),           \
            .n_readers = (n)                                                                       \
    }

const struct job file_jobs[] = {
    {"many", "random whole reads from 2,000 files of 10 datasets of 512 doubles", SWEEPS(2000, 1),
     .n_rounds = N_DATASETS,
     .ways = {&hdf5_reopening, &hdf5_files_held, &hdf5_datasets_held, &floor_by_pread, &h5c_singly,
              &h5c_batched, &h5c_prefetching},
     .targets = {{&h5c_singly, WARM, 0.65, &floor_by_pread},
                 {&h5c_singly, FRESH, 0.6, &floor_by_pread},
                 {&h5c_singly, RESTART, 0.6, &floor_by_pread},
                 {&h5c_singly, COLD, 0.75, NULL},
                 {&h5c_prefetching, COLD, 1.3, NULL},
                 {&h5c_batched, FRESH, 8, NULL},
                 {&h5c_batched, COLD, 1.3, NULL},
                 BATCH_BEATS_LOOP}},
    {"sweep", "each dataset once, in random order, from 300 files of 30 in five groups",
     .files = &grouped_files, .draw = draw_from_grouped_files, .is_timed_per_read = true,
     .n_files = 300, .reads_per_round = 300 * N_GROUPED,
     .ways = {&hdf5_reopening, &hdf5_keeping_files, &h5c_singly, &h5c_batched},
     .targets = {{&h5c_singly, COLD, 2.5, NULL}, BATCH_BEATS_LOOP}},
    {"hold", "a read from each of 10,000 files, which all stay open", SWEEPS(10000, 1),
     .ways = {&hdf5_keeping_files, &h5c_singly}, .daemon_option = "--max-files=10000",
     .most_daemon_growth = GIB},
    {"remote-many", "a read from each of 2,000 files, at 200 µs a request", SWEEPS(2000, 1),
     .is_remote = true, .ways = {&hdf5_reopening, &hdf5_files_held, &h5c_singly, &h5c_batched},
     .targets = {{&h5c_batched, WARM, 4, NULL}, {&h5c_batched, COLD, 2, NULL}, BATCH_BEATS_LOOP}},

    {"many-20k", "a read from each of 20,000 files", CLIFF, SWEEPS(20000, 1)},
    {"many-over", "three sweeps over 4,200 files, just over the 4,096 that stay open", CLIFF,
     SWEEPS(4200, 3)},
    {"many-1024", "2,000 files, for a reader with 1,024 descriptors", CLIFF, SWEEPS(2000, 1),
     .n_descriptors = 1024},
    {"many-disk", "2,000 files that are not in the page cache", CLIFF, SWEEPS(2000, 1),
     .drops_page_cache = true, .skips[WARM] = true},
    READERS(1),
    READERS(4),
    READERS(16),
    READERS(64),
    {0},
};
