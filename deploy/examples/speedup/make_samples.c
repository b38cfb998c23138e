/* Fills a folder with many small HDF5 files. */
#include <hdf5.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define VALUES 512

static int n_files = 1000, n_datasets = 10;

static bool write_dataset(hid_t file, int number, double first_value)
{
    char name[32];
    snprintf(name, sizeof name, "channel%d", number);
    double values[VALUES];
    for (int i = 0; i < VALUES; i++)
        values[i] = first_value + i;

    hid_t space = H5Screate_simple(1, (hsize_t[]){VALUES}, NULL);
    hid_t dataset =
        H5Dcreate2(file, name, H5T_IEEE_F64LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    H5Sclose(space);
    return H5Dclose(dataset) >= 0 && written;
}

static bool write_file(int number)
{
    char name[32];
    snprintf(name, sizeof name, "scan%04d.h5", number);
    hid_t file = H5Fcreate(name, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    bool written = file >= 0;
    for (int i = 0; written && i < n_datasets; i++)
        written = write_dataset(file, i, ((double)number * n_datasets + i) * VALUES);
    return written && H5Fclose(file) >= 0;
}

int main(int argc, char **argv)
{
    if (argc == 4) {
        n_files = (int)strtol(argv[2], NULL, 10);
        n_datasets = (int)strtol(argv[3], NULL, 10);
    }
    if ((argc != 2 && argc != 4) || n_files < 1 || n_datasets < 1) {
        fputs("usage: make_samples FOLDER [FILES DATASETS]\n", stderr);
        return 2;
    }
    if (chdir(argv[1]) != 0) {
        perror("make_samples: cannot enter the folder");
        return 1;
    }
    for (int i = 0; i < n_files; i++)
        if (!write_file(i))
            return 1;
    printf("Wrote %d sample files, each with %d datasets of %d doubles.\n", n_files, n_datasets,
           VALUES);
    return 0;
}
