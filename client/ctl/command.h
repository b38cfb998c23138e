/* The commands of h5cctl, and what they share. */
#ifndef CTL_COMMAND_H
#define CTL_COMMAND_H

#include <argp.h>

#include "h5cclient.h"
#include "proto/util/base.h"

#define EXIT_USAGE 2

/* One row per command: name, summary. command_NAME.c defines the function of that name. */
#define COMMANDS(X)                                                                                \
    X(ping, "Check that the daemon answers")                                                       \
    X(stats, "Show the daemon's counters")                                                         \
    X(top, "Watch rates, clients and the hottest files")                                           \
    X(files, "List the files that the daemon has open")                                            \
    X(warm, "Load files ahead of a job")                                                           \
    X(evict, "Have the daemon let go of files")                                                    \
    X(run, "Run a command with a daemon of its own")                                               \
    X(ls, "List what a file holds")                                                                \
    X(read, "Print a dataset or an attribute, or save it for NumPy")                               \
    X(stop, "Stop the daemon, and wait until it has exited")

struct invocation {
    const char *socket;                /* NULL: wherever the library finds a daemon */
    size_t layout_cache_bytes;         /* 0: the library's default */
    bool (*interrupted)(void *unused); /* as in h5c_options */
    int argc;
    char **argv; /* from the command's name on */
};

/* Each returns the exit status. */
#define DECLARE_COMMAND(name, summary) int command_##name(struct invocation *invocation);
COMMANDS(DECLARE_COMMAND)
#undef DECLARE_COMMAND

/* The options that may stand before or after the command. Its input is a struct invocation. */
extern const struct argp global_argp;

/* Parses the command's words, with `input` for its parser. Exits on --help and on a usage error. */
void command_parse(struct invocation *invocation, const struct argp *argp, void *input);

/* The value of an option that takes a whole number from 1 to `most`. Exits on a usage error. */
uint64_t parse_count(const struct argp_state *state, const char *option, const char *text,
                     uint64_t most);

enum daemon_need {
    RUNNING_DAEMON,
    ANY_DAEMON, /* start a private one if need be */
};

/* Returns NULL once it has reported the failure. */
h5c_client *command_connect(const struct invocation *invocation, enum daemon_need need);

/* Both print a line that is safe for a terminal. The first returns EXIT_FAILURE. */
int fail(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_usage(const struct argp_state *state, const char *format, ...) PRINTF_LIKE(2);

/* Returns what was just allocated, or exits if that failed. */
void *allocated(void *memory) __attribute__((returns_nonnull));

/* Reports the library's last failure, and returns EXIT_FAILURE. */
int fail_library(void);

#endif
