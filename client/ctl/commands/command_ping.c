#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "h5ctools.h"
#include "proto/util/text.h"

static void print_identity(struct cursor *values, void *socket)
{
    struct bytes release = decode_bytes(values);
    uint64_t pid = decode_uint(values, INT32_MAX);
    if (!cursor_ok(values))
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
    struct bytes socket = bytes_of(tools_socket(client));
    int rc = tools_control(client, OP_PING, (struct bytes){0}, print_identity, &socket);
    return rc == H5C_OK ? EXIT_SUCCESS : fail_library();
}
