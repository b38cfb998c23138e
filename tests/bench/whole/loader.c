/*
 * The whole jobs that are in C, written for plain libhdf5. Each prints a digest of what it read.
 * usage: loader samples FILE...              each file's image, and its label
 *        loader frames FILE DATASET...       each dataset, frame by frame
 */
#include <err.h>
#include <hdf5.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (16 << 20)
#define SAMPLED_STEP 61

static uint64_t *values, digest;

static hid_t must(hid_t result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "libhdf5 has failed");
    return result;
}

static void read_into_digest(hid_t dataset, hid_t memory_space, hid_t file_space)
{
    hid_t type = must(H5Dget_type(dataset));
    size_t size = (size_t)H5Sget_select_npoints(memory_space) * H5Tget_size(type);
    if (size > MOST_BYTES)
        errx(EXIT_FAILURE, "a read is too large");
    must(H5Dread(dataset, type, memory_space, file_space, H5P_DEFAULT, values));
    for (size_t i = 0; i < size / sizeof *values; i += SAMPLED_STEP)
        digest = 31 * digest + values[i];
    H5Tclose(type);
}

static void read_sample(const char *path)
{
    hid_t file = must(H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT));
    hid_t image = must(H5Dopen2(file, "image", H5P_DEFAULT)), space = must(H5Dget_space(image));
    read_into_digest(image, space, space);
    hid_t attribute = must(H5Aopen(image, "label", H5P_DEFAULT));
    int label;
    must(H5Aread(attribute, H5T_NATIVE_INT, &label));
    digest += (uint64_t)label;
    H5Aclose(attribute);
    H5Sclose(space);
    H5Dclose(image);
    H5Fclose(file);
}

static void read_frames(hid_t file, const char *name)
{
    hid_t frames = must(H5Dopen2(file, name, H5P_DEFAULT)), space = must(H5Dget_space(frames));
    hsize_t start[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK];
    int rank = (int)must(H5Sget_simple_extent_dims(space, count, NULL));
    hsize_t n_frames = count[0];
    count[0] = 1;
    hid_t frame = must(H5Screate_simple(rank, count, NULL));
    for (; start[0] < n_frames; start[0]++) {
        must(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
        read_into_digest(frames, frame, space);
    }
    H5Sclose(frame);
    H5Sclose(space);
    H5Dclose(frames);
}

int main(int argc, char **argv)
{
    if (argc < 3 || !(values = malloc(MOST_BYTES)))
        errx(EXIT_FAILURE, "usage: loader samples FILE... | frames FILE DATASET...");
    if (strcmp(argv[1], "samples") == 0) {
        for (int i = 2; i < argc; i++)
            read_sample(argv[i]);
    } else {
        hid_t file = must(H5Fopen(argv[2], H5F_ACC_RDONLY, H5P_DEFAULT));
        for (int i = 3; i < argc; i++)
            read_frames(file, argv[i]);
        H5Fclose(file);
    }
    printf("%llu\n", (unsigned long long)digest);
    free(values);
    return EXIT_SUCCESS;
}
