#include "client/ctl/command.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util/text.h"

/* The event loop answers an operator by itself, so a daemon that takes longer is not running. */
#define OPERATOR_TIMEOUT_MS 5000

enum {
    OPTION_SOCKET = 0x100
};

static error_t parse_global(int key, char *value, struct argp_state *state)
{
    struct invocation *invocation = state->input;
    if (key != OPTION_SOCKET)
        return ARGP_ERR_UNKNOWN;
    if (!*value)
        fail_usage(state, "--socket needs a path");
    invocation->socket = value;
    return 0;
}

static const struct argp_option global_options[] = {
    {.name = "socket",
     .key = OPTION_SOCKET,
     .arg = "PATH",
     .doc = "The daemon's socket (default: $H5C_SOCKET, else the system's, else your own)",
     .group = -1},
    {0},
};

const struct argp global_argp = {.options = global_options, .parser = parse_global};

struct inputs {
    void *command;
    struct invocation *invocation;
};

static error_t share_inputs(int key, char *value, struct argp_state *state)
{
    (void)value;
    const struct inputs *inputs = state->input;
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = inputs->command;
    state->child_inputs[1] = inputs->invocation;
    return 0;
}

void command_parse(struct invocation *invocation, const struct argp *argp, void *input)
{
    const struct argp_child children[] = {{.argp = argp}, {.argp = &global_argp}, {0}};
    const struct argp both = {.parser = share_inputs, .children = children};
    struct inputs inputs = {input, invocation};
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

h5c_client *command_connect(const struct invocation *invocation, enum daemon_need need)
{
    h5c_options options = {.socket = invocation->socket,
                           .layout_cache_bytes = invocation->layout_cache_bytes,
                           .interrupted = invocation->interrupted,
                           .timeout_ms = need == RUNNING_DAEMON ? OPERATOR_TIMEOUT_MS : 0,
                           .no_start = need == RUNNING_DAEMON};
    h5c_client *client;
    if (h5c_connect(&client, &options) != H5C_OK)
        fail_library();
    return client;
}

static void report(const char *format, va_list arguments)
{
    char *message;
    int length = vasprintf(&message, format, arguments);
    if (length < 0) {
        fputs("h5cctl: out of memory\n", stderr);
        return;
    }
    fputs("h5cctl: ", stderr);
    text_print(stderr, (struct bytes){message, (size_t)length}, "");
    fputc('\n', stderr);
    free(message);
}

int fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

void fail_usage(const struct argp_state *state, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    argp_state_help(state, stderr, ARGP_HELP_SEE);
    exit(EXIT_USAGE);
}

int fail_library(void)
{
    return fail("%s", h5c_last_error());
}

void *allocated(void *memory)
{
    if (!memory)
        exit(fail("out of memory"));
    return memory;
}
