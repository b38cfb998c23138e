#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"
#include "client/src/control.h"
#include "proto/text.h"

static void print_identity(struct reader *values, void *socket)
{
    struct bytes release = read_bytes(values);
    uint64_t pid = read_uint(values, INT32_MAX);
    if (!reader_ok(values))
        return;
    fputs("h5cached ", stdout);
    text_print(stdout, release, "");
    printf(", pid %" PRIu64 ", at ", pid);
    text_print(stdout, *(struct bytes *)socket, "");
    putchar('\n');
}

int command_ping(struct invocation *invocation)
{
    static const struct argp argp = {
        .doc = "Prints the daemon's release, process id and socket. Fails if none answers.",
    };
    command_parse(invocation, &argp, NULL);
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    if (!client)
        return EXIT_FAILURE;

    struct bytes socket = {control_socket(client), strlen(control_socket(client))};
    int rc = control_call(client, OP_PING, (struct bytes){0}, print_identity, &socket);
    int status = rc == H5C_OK ? EXIT_SUCCESS : fail_library();
    h5c_disconnect(client);
    return status;
}
