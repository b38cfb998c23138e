#include "client/ctl/commands/command.h"

#include <inttypes.h>

#include "client/ctl/admin/daemon_identity.h"
#include "h5ctools.h"

/* The event loop answers these requests without a worker, so a slower daemon is taken as stuck. */
#define OPERATOR_TIMEOUT_MS 5000
#define VERSION_TIMEOUT_MS 500

void command_print_version(const char *socket)
{
    puts("h5cctl " H5C_VERSION_STRING);
    h5c_options options = {.socket = socket, .timeout_ms = VERSION_TIMEOUT_MS, .no_start = true};
    h5c_client *client = NULL;
    struct daemon_identity daemon;
    if (h5c_connect(&client, &options) == H5C_OK && identity_fetch(client, &daemon) == H5C_OK) {
        printf("libhdf5 %s, in h5cached %s", daemon.hdf5.text, daemon.release.text);
        print_line(" at ", tools_socket(client));
    } else {
        puts("Only the daemon uses libhdf5: 'h5cached --version' says which.");
    }
    h5c_disconnect(client);
    exit(EXIT_SUCCESS);
}

struct parser_inputs {
    struct invocation *invocation;
    void *child; /* the input of the command's own parser */
};

static error_t parse_global(int key, char *value, struct argp_state *state)
{
    const struct parser_inputs *inputs = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = inputs->child;
    else if (key == 'V')
        command_print_version(inputs->invocation->socket);
    else if (key == OPTION_SOCKET && !*value)
        fail_usage(state, "--socket needs a path");
    else if (key == OPTION_SOCKET)
        inputs->invocation->socket = value;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* The options that may come before or after the command. */
static const struct argp_option global_options[] = {
    {"socket", OPTION_SOCKET, "PATH",
     .doc = "The daemon's socket (default: $H5C_SOCKET, else the system's, else your own)",
     .group = -1},
    {VERSION_OPTION},
    {0},
};

void command_parse(struct invocation *invocation, const struct argp *argp, void *input)
{
    const struct argp_child children[] = {{.argp = argp}, {0}};
    const struct argp both = {global_options, parse_global, .children = children};
    struct parser_inputs inputs = {invocation, input};
    error_t error =
        argp_parse(&both, invocation->argc, invocation->argv, ARGP_IN_ORDER, NULL, &inputs);
    if (error)
        exit(fail("%s", strerror(error)));
}

uint64_t parse_count(const struct argp_state *state, const char *option, const char *text,
                     uint64_t most)
{
    char *end;
    intmax_t count = strtoimax(text, &end, 10);
    if (*end || count < 1 || (uint64_t)count > most)
        fail_usage(state, "%s takes a whole number from 1 to %" PRIu64 ", not '%s'", option, most,
                   text);
    return (uint64_t)count;
}

h5c_client *command_try_connect(struct invocation *invocation, enum daemon_need need)
{
    h5c_options options = {.socket = invocation->socket,
                           .layout_cache_bytes = invocation->layout_cache_bytes,
                           .interrupted = invocation->interrupted,
                           .timeout_ms = need == RUNNING_DAEMON ? OPERATOR_TIMEOUT_MS : 0,
                           .no_start = need == RUNNING_DAEMON};
    if (h5c_connect(&invocation->client, &options) != H5C_OK)
        fail_library();
    return invocation->client;
}

h5c_client *command_connect(struct invocation *invocation, enum daemon_need need)
{
    if (!command_try_connect(invocation, need))
        exit(EXIT_FAILURE);
    return invocation->client;
}
