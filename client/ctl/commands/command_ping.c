#include <inttypes.h>

#include "client/ctl/admin/daemon_identity.h"
#include "client/ctl/commands/command.h"
#include "h5ctools.h"

int command_ping(struct invocation *invocation)
{
    static const struct argp argp = {
        .doc = "Prints the daemon's release, process id, socket and libhdf5. "
               "Fails if none answers.",
    };
    command_parse(invocation, &argp, NULL);
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    struct daemon_identity daemon;
    if (identity_fetch(client, &daemon) != H5C_OK)
        return fail_library();
    printf("h5cached %s, pid %" PRIu64, daemon.release.text, daemon.pid);
    print_line(", at ", tools_socket(client));
    printf("libhdf5 %s\n", daemon.hdf5.text);
    return EXIT_SUCCESS;
}
