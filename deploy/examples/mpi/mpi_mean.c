/*
 * Prints the mean of one dataset over all the files named. Every rank reads its share of the rows
 * of every file, and the node's daemon parses each file once for them all.
 *
 *     mpicc mpi_mean.c $(pkg-config --cflags --libs h5cclient) -o mpi_mean
 *     mpirun -n 4 ./mpi_mean /entry/data scan1.h5 scan2.h5
 */
#include <h5cclient.h>
#include <mpi.h>
#include <stdio.h>

enum {
    SUM,
    COUNT,
    N_TOTALS
};

static void check(int status)
{
    if (status == H5C_OK)
        return;
    fprintf(stderr, "%s\n", h5c_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void add_rows(h5c_client *client, const char *file, const char *dataset, h5c_subscript rows,
                     double totals[N_TOTALS])
{
    h5c_request request = {.file = file,
                           .dataset = dataset,
                           .type = H5C_FLOAT64,
                           .subscripts = &rows,
                           .n_subscripts = 1};
    check(h5c_read(client, &request));
    const double *values = request.buffer;
    size_t n = request.size / sizeof *values;
    for (size_t i = 0; i < n; i++)
        totals[SUM] += values[i];
    totals[COUNT] += (double)n;
    h5c_release(&request);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: mpi_mean DATASET FILE...\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    /* No rank need go first: if they all start a daemon at once, they still end up with one. */
    h5c_client *client;
    check(h5c_connect(&client, NULL));
    h5c_subscript rows = {.kind = H5C_SLICE, .start = rank, .stop = H5C_OMITTED, .step = ranks};
    double mine[N_TOTALS] = {0}, all[N_TOTALS];
    for (int i = 2; i < argc; i++)
        add_rows(client, argv[i], argv[1], rows, mine);
    h5c_disconnect(client);

    MPI_Reduce(mine, all, N_TOTALS, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks, %.0f values, mean %.10g\n", ranks, all[COUNT], all[SUM] / all[COUNT]);
    MPI_Finalize();
    return 0;
}
