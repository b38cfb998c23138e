/* Copies the 512 doubles of FILE DATASET to standard output, through libhdf5. */
#include <err.h>
#include <hdf5.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_FAILURE, "expected a file and a dataset");
    static double values[512];
    hid_t file = H5Fopen(argv[1], H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, argv[2], H5P_DEFAULT);
    if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        return EXIT_FAILURE;
    H5Dclose(dataset);
    H5Fclose(file);
    return write(STDOUT_FILENO, values, sizeof values) != sizeof values;
}
