/*
 * Prints the mean of one dataset in each of the files named.
 *
 *     cc mean.c $(pkg-config --cflags --libs h5cclient) -o mean
 *     ./mean /entry/data scan1.h5 scan2.h5
 */
#include <h5cclient.h>
#include <stdio.h>

static int print_mean(h5c_client *client, const char *file, const char *dataset)
{
    /* There is nothing to open or close. With no buffer given, the library allocates one. */
    h5c_request request = {.file = file, .dataset = dataset, .type = H5C_FLOAT64};
    if (h5c_read(client, &request) == H5C_OK) {
        const double *values = request.buffer;
        size_t n = request.size / sizeof *values;
        double sum = 0;
        for (size_t i = 0; i < n; i++)
            sum += values[i];
        printf("%zu values, mean %g\n", n, sum / (double)n);
    } else {
        fprintf(stderr, "%s\n", request.message);
    }
    int status = request.status;
    h5c_release(&request);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: mean DATASET FILE...\n", stderr);
        return 2;
    }
    /* One client serves a whole program, with all its threads. It starts a daemon if none runs. */
    h5c_client *client;
    if (h5c_connect(&client, NULL) != H5C_OK) {
        fprintf(stderr, "%s\n", h5c_last_error());
        return 1;
    }
    int failures = 0;
    for (int i = 2; i < argc; i++)
        failures += print_mean(client, argv[i], argv[1]) != H5C_OK;
    h5c_disconnect(client);
    return failures > 0;
}
