/* Whole reads of small datasets, by path. Each round reads from every file once. */
#include <stdlib.h>

#include "tests/bench/job.h"

#define N_FILES 2000
#define N_DATASETS 10
#define N_VALUES 512
#define READ_BYTES (N_VALUES * sizeof(double))

static const char *const names[N_DATASETS] = {"d0", "d1", "d2", "d3", "d4",
                                              "d5", "d6", "d7", "d8", "d9"};

static struct target {
    unsigned file, dataset;
} targets[N_DATASETS][N_FILES];

static hid_t held_files[N_FILES], held_datasets[N_FILES][N_DATASETS];

static void write_file(hid_t file, size_t number)
{
    srand48((long)number);
    hid_t space = must_hdf5(H5Screate_simple(1, (hsize_t[]){N_VALUES}, NULL));
    for (size_t i = 0; i < N_DATASETS; i++) {
        double values[N_VALUES];
        for (size_t j = 0; j < N_VALUES; j++)
            values[j] = drand48();
        hid_t dataset = must_hdf5(H5Dcreate2(file, names[i], H5T_NATIVE_DOUBLE, space, H5P_DEFAULT,
                                             H5P_DEFAULT, H5P_DEFAULT));
        must_hdf5(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
        H5Dclose(dataset);
    }
    H5Sclose(space);
}

/* Every dataset comes once, and each round shuffles the files anew. */
static void plan(void)
{
    srand48(1);
    for (unsigned round = 0; round < N_DATASETS; round++) {
        for (unsigned file = 0; file < N_FILES; file++) {
            long place = lrand48() % (file + 1);
            targets[round][file] = targets[round][place];
            targets[round][place] = (struct target){file, (file + round) % N_DATASETS};
        }
    }
}

static void read_dataset(hid_t dataset, void *out)
{
    must_hdf5(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
}

static void read_by_name(hid_t file, const char *name, void *out)
{
    hid_t dataset = must_hdf5(H5Dopen2(file, name, H5P_DEFAULT));
    read_dataset(dataset, out);
    H5Dclose(dataset);
}

static void read_reopening(const struct run *run, size_t round)
{
    for (size_t i = 0; i < N_FILES; i++) {
        struct target target = targets[round][i];
        hid_t file = must_hdf5(H5Fopen(run->paths[target.file], H5F_ACC_RDONLY, H5P_DEFAULT));
        read_by_name(file, names[target.dataset], run->out + i * READ_BYTES);
        H5Fclose(file);
    }
}

static void hold_files(const struct run *run)
{
    for (size_t i = 0; i < N_FILES; i++)
        held_files[i] = must_hdf5(H5Fopen(run->paths[i], H5F_ACC_RDONLY, H5P_DEFAULT));
}

static void read_held_files(const struct run *run, size_t round)
{
    for (size_t i = 0; i < N_FILES; i++) {
        struct target target = targets[round][i];
        read_by_name(held_files[target.file], names[target.dataset], run->out + i * READ_BYTES);
    }
}

/* Each dataset then keeps its bytes in its sieve buffer, and never looks at the file again. */
static void hold_datasets(const struct run *run)
{
    hold_files(run);
    for (size_t i = 0; i < N_FILES; i++) {
        for (size_t j = 0; j < N_DATASETS; j++)
            held_datasets[i][j] = must_hdf5(H5Dopen2(held_files[i], names[j], H5P_DEFAULT));
    }
}

static void read_held_datasets(const struct run *run, size_t round)
{
    for (size_t i = 0; i < N_FILES; i++) {
        struct target target = targets[round][i];
        read_dataset(held_datasets[target.file][target.dataset], run->out + i * READ_BYTES);
    }
}

static h5c_request request_for(const struct run *run, size_t round, size_t i)
{
    return (h5c_request){
        .file = run->paths[targets[round][i].file],
        .dataset = names[targets[round][i].dataset],
        .type = H5C_FLOAT64,
        .buffer = run->out + i * READ_BYTES,
        .buffer_size = READ_BYTES,
    };
}

static void read_singly(const struct run *run, size_t round)
{
    for (size_t i = 0; i < N_FILES; i++) {
        h5c_request request = request_for(run, round, i);
        must_h5c(h5c_read(run->client, &request));
        h5c_release(&request);
    }
}

static void read_batched(const struct run *run, size_t round)
{
    static h5c_request requests[N_FILES];
    for (size_t i = 0; i < N_FILES; i++)
        requests[i] = request_for(run, round, i);
    must_h5c(h5c_read_many(run->client, requests, N_FILES));
    for (size_t i = 0; i < N_FILES; i++)
        h5c_release(&requests[i]);
}

static const struct way ways[] = {
    {"libhdf5, reopening", false, NULL, read_reopening},
    {"libhdf5, files held", false, hold_files, read_held_files},
    {"libhdf5, datasets held", false, hold_datasets, read_held_datasets},
    {"h5c_read", true, NULL, read_singly},
    {"h5c_read_many", true, NULL, read_batched},
};

const struct job job_many = {
    .name = "many",
    .summary = "random whole reads from 2,000 files of 10 datasets of 512 doubles",
    .n_files = N_FILES,
    .n_rounds = N_DATASETS,
    .reads_per_round = N_FILES,
    .bytes_per_round = N_FILES * READ_BYTES,
    .write_file = write_file,
    .plan = plan,
    .ways = ways,
    .n_ways = LENGTH(ways),
};
