/*
 * An HDF5 program that knows nothing of h5cached, for connector_jobs.py.
 * usage: plain_program reopen|frames|hold|slice|slice-held|write N_PASSES < lines of "FILE DATASET"
 * For each pass, it prints the seconds that it took and a digest of what it read.
 */
#include <err.h>
#include <hdf5.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_STEPS 10000
#define MOST_BYTES (128 << 20)
#define HELD_READS 100000
#define TARGETS 512
#define SLICES 64
#define WRITTEN_VALUES 512

static struct step {
    char file[256], dataset[64];
} steps[MOST_STEPS];
static uint64_t *values, digest;

static hid_t must(hid_t result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "libhdf5 has failed");
    return result;
}

/* The target moves, since memcpy is many times slower at some distances from libhdf5's buffer. */
static void read_whole(hid_t dataset, hid_t type, int n_times)
{
    for (int i = 0; i < n_times; i++)
        must(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &values[i % TARGETS]));
    digest = 31 * digest + values[0] + values[WRITTEN_VALUES - 1];
}

static void read_slices(hid_t dataset)
{
    hsize_t count[3];
    hid_t space = must(H5Dget_space(dataset));
    H5Sget_simple_extent_dims(space, count, NULL);
    hsize_t step = count[1] / SLICES;
    count[1] = 1;
    hid_t memory = must(H5Screate_simple(3, count, NULL));
    for (hsize_t i = 0; i < SLICES; i++) {
        H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, i * step, 0}, NULL, count, NULL);
        must(H5Dread(dataset, H5T_NATIVE_UINT16, memory, space, H5P_DEFAULT, values));
        digest = 31 * digest + values[0] + values[count[0] * count[2] / 4 - 1];
    }
    H5Sclose(memory);
    H5Sclose(space);
}

static void write_file(const struct step *step)
{
    hid_t file = must(H5Fcreate(step->file, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    hid_t space = H5Screate_simple(1, (hsize_t[]){WRITTEN_VALUES}, NULL);
    hid_t dataset = must(H5Dcreate2(file, step->dataset, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT,
                                    H5P_DEFAULT, H5P_DEFAULT));
    must(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    H5Dclose(dataset);
    H5Sclose(space);
    must(H5Fclose(file));
}

static void read_file(const char *way, const struct step *step)
{
    static hid_t file, dataset;
    bool keeps_open = strcmp(way, "slice-held") == 0;
    if (!keeps_open || !file) {
        file = must(H5Fopen(step->file, H5F_ACC_RDONLY, H5P_DEFAULT));
        dataset = must(H5Dopen2(file, step->dataset, H5P_DEFAULT));
    }
    if (*way == 's')
        read_slices(dataset);
    else
        read_whole(dataset, *way == 'f' ? H5T_NATIVE_UINT16 : H5T_NATIVE_DOUBLE,
                   *way == 'h' ? HELD_READS : 1);
    if (!keeps_open) {
        H5Dclose(dataset);
        H5Fclose(file);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !(values = malloc(MOST_BYTES)))
        errx(EXIT_FAILURE,
             "usage: plain_program reopen|frames|hold|slice|slice-held|write N_PASSES");
    memset(values, 1, MOST_BYTES);
    size_t n_steps = 0;
    while (n_steps < MOST_STEPS &&
           scanf("%255s %63s", steps[n_steps].file, steps[n_steps].dataset) == 2)
        n_steps++;
    H5open();
    for (long pass = strtol(argv[2], NULL, 10); pass > 0; pass--) {
        double start = now();
        digest = 0;
        for (size_t i = 0; i < n_steps; i++)
            if (*argv[1] == 'w')
                write_file(&steps[i]);
            else
                read_file(argv[1], &steps[i]);
        printf("%.9f %llu\n", now() - start, (unsigned long long)digest);
    }
    return EXIT_SUCCESS;
}
