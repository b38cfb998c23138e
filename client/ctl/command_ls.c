#include <stdlib.h>

#include "client/ctl/command.h"
#include "client/ctl/ls.h"

/* A listing comes by each object once, so there is little worth keeping. */
#define LAYOUT_CACHE_BYTES (8 * MIB)

enum {
    OPTION_RECURSIVE = 'r',
    OPTION_JSON = 0x100,
};

struct arguments {
    const char *file, *name;
    bool recursive, json;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_RECURSIVE)
        arguments->recursive = true;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == ARGP_KEY_ARG && arguments->name)
        fail_usage(state, "unexpected '%s': put a name with spaces in quotes", value);
    else if (key == ARGP_KEY_ARG)
        *(arguments->file ? &arguments->name : &arguments->file) = value;
    else if (key == ARGP_KEY_END && !arguments->file)
        fail_usage(state, "name a file");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {.name = "recursive", .key = OPTION_RECURSIVE, .doc = "List the groups below it too"},
    {.name = "json", .key = OPTION_JSON, .doc = "Print a JSON array, with attributes in full"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FILE [NAME]",
    .doc = "Describes an object (default: the root group) and, for a group, what it holds.",
};

int command_ls(struct invocation *invocation)
{
    struct arguments arguments = {0};
    command_parse(invocation, &argp, &arguments);
    invocation->layout_cache_bytes = LAYOUT_CACHE_BYTES;
    h5c_client *client = command_connect(invocation, ANY_DAEMON);
    if (!client)
        return EXIT_FAILURE;
    const char *name = arguments.name && *arguments.name ? arguments.name : "/";
    int status =
        (arguments.json ? ls_json : ls_table)(client, arguments.file, name, arguments.recursive);
    h5c_disconnect(client);
    return status;
}
