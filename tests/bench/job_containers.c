/* Whole reads of datasets that share one large file. */
#include <stdlib.h>

#include "tests/bench/files.h"
#include "tests/bench/plan.h"
#include "tests/bench/support.h"
#include "tests/bench/ways.h"

#define N_CELLS 10000
#define POINT_COLUMNS 4
#define STRUCTURE_ROWS 217
#define STRUCTURE_COLUMNS 3
#define N_RECORDS 1000000
#define RECORD_VALUES 16

static size_t points_in(size_t cell)
{
    return 3000 + cell * 7919 % 6001;
}

static void write_cells(hid_t file, size_t number)
{
    (void)number;
    for (size_t cell = 0; cell < N_CELLS; cell++) {
        char *name = must_format("cell%05zu", cell);
        hid_t group = must_hdf5(H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        write_noise(group, "points", H5C_FLOAT32, 2, (hsize_t[]){points_in(cell), POINT_COLUMNS},
                    H5P_DEFAULT);
        write_noise(group, "structure", H5C_INT32, 2,
                    (hsize_t[]){STRUCTURE_ROWS, STRUCTURE_COLUMNS}, H5P_DEFAULT);
        H5Gclose(group);
        free(name);
    }
}

static struct read draw_from_cell(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round;
    static size_t cell;
    if (index % 2)
        return (struct read){0, must_format("cell%05zu/structure", cell), H5C_INT32,
                             .size = sizeof(int32_t[STRUCTURE_ROWS][STRUCTURE_COLUMNS])};
    cell = draw_unique(index / 2, N_CELLS);
    return (struct read){0, must_format("cell%05zu/points", cell), H5C_FLOAT32,
                         .size = points_in(cell) * sizeof(float[POINT_COLUMNS])};
}

static char *record_name(size_t record)
{
    return must_format("record%07zu", record);
}

static void write_records(hid_t file, size_t number)
{
    (void)number;
    for (size_t record = 0; record < N_RECORDS; record++) {
        char *name = record_name(record);
        write_noise(file, name, H5C_FLOAT64, 1, (hsize_t[]){RECORD_VALUES}, H5P_DEFAULT);
        free(name);
    }
}

static struct read draw_record(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round;
    return (struct read){0, record_name(draw_unique(index, N_RECORDS)), H5C_FLOAT64,
                         .size = sizeof(double[RECORD_VALUES])};
}

static const struct file_kind cells = {"morph", write_cells}, records = {"records", write_records};

#define MORPH .files = &cells, .draw = draw_from_cell, .reads_per_round = 2 * 2000
#define RECORDS(n)                                                                                 \
    .is_cliff = true, .files = &records, .draw = draw_record, .reads_per_round = (n),              \
    .is_timed_per_read = true

const struct job container_jobs[] = {
    {"morph", "both datasets of 2,000 random groups, of 10,000 in a 1 GB file", MORPH,
     .ways = {&hdf5_files_held, &hdf5_tuned, &h5c_singly, &h5c_batched},
     .tuning = {.metadata_cache_bytes = 64 * MIB, .keeps_sieve = true},
     .targets = {{&h5c_singly, COLD, 0.9, NULL},
                 {&h5c_batched, FRESH, 5, NULL},
                 {&h5c_batched, COLD, 1, NULL},
                 BATCH_BEATS_LOOP}},
    {"remote-morph", "500 groups of morph, at 200 µs a request", .files = &cells,
     .draw = draw_from_cell, .reads_per_round = 2 * 500, .is_remote = true,
     .ways = {&hdf5_files_held, &h5c_singly, &h5c_batched}, .targets = {BATCH_BEATS_LOOP}},

    {"morph-disk", "morph, from a file that is not in the page cache", .is_cliff = true, MORPH,
     .ways = {&hdf5_files_held, &h5c_singly, &h5c_batched}, .drops_page_cache = true,
     .skips[WARM] = true},
    {"million", "100,000 random datasets, of a million in one file", RECORDS(100000),
     .ways = {&hdf5_files_held, &h5c_singly, &h5c_batched}},
    {"million-128M", "400,000 of those, whose layouts exceed a budget of 128 MiB", RECORDS(400000),
     .ways = {&hdf5_files_held, &h5c_batched}, .daemon_option = "--memory=128M"},
    {0},
};
