/* h5cctl: finds the command, and hands it the rest of the command line. From the top down:
 * commands/ parses options, admin/ talks to the daemon, format/ prints, and base/ has helpers. */
#include <fcntl.h>
#include <locale.h>
#include <signal.h>

#include "client/ctl/commands/command.h"

struct command {
    const char *name;
    char *title; /* for argp's messages */
    int (*run)(struct invocation *invocation);
};

#define COMMAND_ROW(word, summary) {#word, "h5cctl " #word, command_##word},
static const struct command commands[] = {COMMANDS(COMMAND_ROW)};

#define HELP_ROW(word, summary)                                                                    \
    {.name = #word, .flags = OPTION_DOC | OPTION_NO_USAGE, .doc = (summary)},
static const struct argp_option help_rows[] = {
    {.doc = "Commands:"},
    COMMANDS(HELP_ROW) /* with its own commas */
    {.doc = "Options:", .group = -1},
    {0},
};

struct chosen_command {
    const struct command *command;
    struct invocation invocation;
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < LENGTH(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static error_t parse_word(int key, char *word, struct argp_state *state)
{
    struct chosen_command *choice = state->input;
    switch (key) {
    case ARGP_KEY_ARG:
        choice->command = find_command(word);
        if (!choice->command)
            fail_usage(state, "there is no command '%s'", word);
        choice->invocation.argc = state->argc - state->next + 1;
        choice->invocation.argv = state->argv + state->next - 1;
        choice->invocation.argv[0] = choice->command->title;
        state->next = state->argc;
        return 0;
    case ARGP_KEY_NO_ARGS:
        fail_usage(state, "name a command");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Otherwise a socket could take the number of a closed stream, and receive h5cctl's output. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            exit(EXIT_FAILURE);
}

/* Runs at exit, so that it also covers what argp prints. Bulk output is checked when written. */
static void check_stdout(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    fail("cannot write to standard output: %s", strerror(errno));
    fflush(stderr);
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    setlocale(LC_CTYPE, ""); /* for the widths of characters */
    setvbuf(stderr, NULL, _IOLBF, 0);
    signal(SIGXFSZ, SIG_IGN);
    atexit(check_stdout);
    argp_err_exit_status = EXIT_USAGE;

    const struct argp argp = {
        .options = help_rows,
        .parser = parse_word,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Reads HDF5 datasets through h5cached, and controls the daemon.\v"
               "'h5cctl COMMAND --help' describes a command. The exit status is 0 for success, "
               "1 for a failure and 2 for wrong usage.",
    };
    struct chosen_command choice = {.invocation = {.argc = argc, .argv = argv}};
    command_parse(&choice.invocation, &argp, &choice);
    int status = choice.command->run(&choice.invocation);
    h5c_disconnect(choice.invocation.client);
    return status;
}
