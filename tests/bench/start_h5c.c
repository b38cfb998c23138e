/* Copies the 512 doubles of FILE DATASET to standard output, through h5cached. */
#include <err.h>
#include <h5cclient.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_FAILURE, "expected a file and a dataset");
    static double values[512];
    h5c_request request = {
        .file = argv[1], .dataset = argv[2], .buffer = values, .buffer_size = sizeof values};
    h5c_client *client;
    if (h5c_connect(&client, NULL) || h5c_read(client, &request))
        errx(EXIT_FAILURE, "%s", h5c_last_error());
    h5c_disconnect(client);
    return write(STDOUT_FILENO, values, sizeof values) != sizeof values;
}
