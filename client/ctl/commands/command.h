/* The commands of h5cctl, and what they share. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* The keys of options with no letter. A command numbers its own from OPTION_OWN. */
enum {
    OPTION_SOCKET = 0x100,
    OPTION_JSON,
    OPTION_OWN
};

/* One row per command: name, summary. command_NAME.c defines the function of that name. */
#define COMMANDS(X)                                                                                \
    X(ping, "Check that the daemon answers")                                                       \
    X(stats, "Show the daemon's counters")                                                         \
    X(top, "Watch rates, clients and the hottest files")                                           \
    X(trace, "Follow your programs' reads as they happen")                                         \
    X(files, "List the files that the daemon has open")                                            \
    X(warm, "Load files ahead of a job")                                                           \
    X(evict, "Have the daemon let go of files")                                                    \
    X(store, "Show or empty the store of layouts on disk")                                         \
    X(run, "Run a command with the cache, and say how it did")                                     \
    X(ls, "List what a file holds")                                                                \
    X(read, "Print a dataset or an attribute, or save it for NumPy")                               \
    X(stop, "Stop the daemon, and wait until it has exited")

/* The cache size for a command that visits each object once, and so gains little from one. */
#define ONE_PASS_CACHE_BYTES (8 * MIB)

struct invocation {
    const char *socket;                /* NULL: wherever the library finds a daemon */
    size_t layout_cache_bytes;         /* 0: the library's default */
    bool (*interrupted)(void *unused); /* as in h5c_options */
    int argc;
    char **argv;        /* from the command's name on */
    h5c_client *client; /* main disconnects it */
};

/* Each command returns the exit status. */
#define DECLARE_COMMAND(name, summary) int command_##name(struct invocation *invocation);
COMMANDS(DECLARE_COMMAND)
#undef DECLARE_COMMAND

/* Parses the command's words, with `input` for its parser. Exits on --help and on a usage error. */
void command_parse(struct invocation *invocation, const struct argp *argp, void *input);

/* The value of an option that takes a whole number from 1 to `most`. Exits on a usage error. */
uint64_t parse_count(const struct argp_state *state, const char *option, const char *text,
                     uint64_t most);

enum daemon_need {
    RUNNING_DAEMON,
    ANY_DAEMON, /* start a private one if need be */
};

/* After reporting a failure, command_try_connect returns NULL and command_connect exits. */
h5c_client *command_try_connect(struct invocation *invocation, enum daemon_need need);
h5c_client *command_connect(struct invocation *invocation, enum daemon_need need);

#define VERSION_OPTION                                                                             \
    "version", 'V', .doc = "Print the release, and the libhdf5 of a running daemon", .group = -1
/* Answers --version. Starts no daemon, and succeeds without one. */
_Noreturn void command_print_version(const char *socket);
