#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/ctl/admin/connector_setting.h"
#include "client/ctl/admin/run_supervisor.h"
#include "client/ctl/commands/command.h"
#include "h5creport.h"
#include "h5ctools.h"
#include "proto/wire/endpoint.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128
#define OPTION_VOL 0x1000

struct run_arguments {
    char **options, **command;
    size_t n_options;
    bool uses_connector;
    char *loader; /* the connector's library for LD_PRELOAD */
};

/* Matches abbreviations too, because the daemon accepts them. */
static bool is_option(const char *word, const char *option, size_t least_length)
{
    size_t length = strcspn(word, "=");
    return length >= least_length && strncmp(word, option, length) == 0;
}

/* Only the daemon knows its options, so argp gets none of the words. */
static error_t parse_words(int key, char *value, struct argp_state *state)
{
    (void)value;
    if (key != ARGP_KEY_END)
        return ARGP_ERR_UNKNOWN;
    const struct run_arguments *arguments = state->input;
    for (size_t i = 0; i < arguments->n_options; i++) {
        const char *word = arguments->options[i];
        if (is_option(word, "--help", 3) || is_option(word, "--usage", 4) || !strcmp(word, "-?"))
            argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        if (is_option(word, "--version", 3) || !strcmp(word, "-V"))
            command_print_version(NULL);
        if (is_option(word, "--socket", 4) || is_option(word, "--private", 3))
            fail_usage(state, "%s does not go with run, which chooses the socket itself", word);
    }
    if (!*arguments->command)
        fail_usage(state, "name a command after --");
    return 0;
}

static const struct argp_option options[] = {
    {"vol", OPTION_VOL, NULL, 0, "Have unmodified HDF5 programs read through the daemon", 0},
    {VERSION_OPTION},
    {0}};

static const struct argp argp = {
    .options = options,
    .parser = parse_words,
    .args_doc = "-- COMMAND [ARGUMENT...]",
    .doc = "Runs a command with a daemon, which " SOCKET_VARIABLE " names. With --vol alone, "
           "that is your usual daemon. Otherwise the command has one of its own.\v"
           "'h5cached --help' lists the other options, such as --memory 4G; --socket is not "
           "one of them here. Signals are passed on. The exit status is the command's, or 125 if "
           "the daemon cannot start, 126 if the command cannot be run, and 127 if it is not found.",
};

static struct run_arguments split_words(char **words)
{
    struct run_arguments arguments = {.options = words, .command = words};
    if (!*words || **words != '-')
        return arguments;
    while (*arguments.command && strcmp(*arguments.command++, "--") != 0) {
        char *word = arguments.command[-1];
        if (strcmp(word, "--vol") == 0)
            arguments.uses_connector = true;
        else
            words[arguments.n_options++] = word;
    }
    return arguments;
}

/* A file of options may name one too. */
static bool names_store(const struct run_arguments *arguments)
{
    const char *variable = getenv("H5C_STORE");
    bool does = variable && *variable;
    for (size_t i = 0; i < arguments->n_options; i++)
        does |= is_option(arguments->options[i], "--store", strlen("--store")) ||
                is_option(arguments->options[i], "--config", 3);
    return does;
}

static _Noreturn void become_command(char **command, pid_t parent, const sigset_t *mask)
{
    /* SIGKILL cannot be caught and forwarded, so have the kernel send it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(*command, command);
    int error = errno;
    fail("cannot run %s: %s", *command, strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGXCPU, SIGURG,  SIGPWR,  SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < LENGTH(numbers); i++)
        sigaddset(&signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&signals, number);
    return signals;
}

/* Whether the terminal signalled the command too. A second Ctrl-C could abort its cleanup. */
static bool command_has_it(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL &&
           (info->si_signo == SIGINT || info->si_signo == SIGQUIT || info->si_signo == SIGWINCH);
}

/* Returns a status as from waitpid. Signals stay blocked, so that none cuts the clean-up short. */
static int run_command(const struct run_arguments *arguments)
{
    if (arguments->loader)
        connector_enable(arguments->loader);
    sigset_t signals = awaited_signals(), original;
    sigprocmask(SIG_BLOCK, &signals, &original);
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become_command(arguments->command, parent, &original);
    if (child < 0) {
        fail("cannot start a process: %s", strerror(errno));
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    leave_folder();
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&signals, &info) > 0 && info.si_signo != SIGCHLD && !command_has_it(&info))
            kill(child, info.si_signo);
    }
    return status;
}

/* A shell ends a loop on Ctrl-C only if its child died of the signal. */
static int die_of(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* a core of h5cctl would overwrite the command's */
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return EXIT_SIGNAL_BASE + number;
}

/* The connection keeps a private daemon from exiting, which the connector would not start again. */
static int run_with_usual_daemon(struct invocation *invocation,
                                 const struct run_arguments *arguments)
{
    if (h5c_connect(&invocation->client, NULL) == H5C_OK)
        require_memory(setenv(SOCKET_VARIABLE, tools_socket(invocation->client), 1) == 0);
    else
        fail("the command runs without h5cached: %s", h5c_last_error());
    return run_command(arguments);
}

static int run_with_own_daemon(const struct run_arguments *arguments)
{
    struct run_supervisor supervisor;
    int code = supervisor_start(&supervisor, arguments->options, arguments->n_options);
    int status = W_EXITCODE(code, 0);
    if (code == EXIT_SUCCESS) {
        require_memory(setenv(SOCKET_VARIABLE, supervisor.address.sun_path, 1) == 0);
        if (names_store(arguments))
            unsetenv(BRIEF_DAEMON_VARIABLE);
        else
            require_memory(setenv(BRIEF_DAEMON_VARIABLE, "1", 1) == 0);
        int64_t started_at = monotonic_ns();
        status = run_command(arguments);
        if (arguments->uses_connector && WIFEXITED(status))
            connector_await_learning(supervisor.address.sun_path, monotonic_ns() - started_at);
    }
    supervisor_stop(&supervisor);
    return status;
}

/* False if no summary is wanted, or an outer command prints it. The memfd stays open. */
static bool start_tally(void)
{
    const char *wish = getenv("H5C_SUMMARY"), *outer = getenv(TALLY_VARIABLE);
    bool is_wanted = wish && *wish ? strcmp(wish, "0") != 0 : isatty(STDERR_FILENO);
    int fd =
        is_wanted && (!outer || access(outer, F_OK)) ? memfd_create(TALLY_NAME, MFD_CLOEXEC) : -1;
    if (fd < 0 || ftruncate(fd, TALLY_BYTES))
        return false;
    char *path = string_printf("/proc/%d/fd/%d", getpid(), fd);
    require_memory(setenv(TALLY_VARIABLE, path, 1) == 0);
    free(path);
    return true;
}

int command_run(struct invocation *invocation)
{
    struct run_arguments arguments = split_words(invocation->argv + 1);
    error_t error = argp_parse(&argp, 1, invocation->argv, 0, NULL, &arguments);
    if (error)
        return fail("%s", strerror(error));
    if (invocation->socket) {
        fail("--socket does not go with run, which chooses the socket itself");
        return EXIT_USAGE;
    }
    if (arguments.uses_connector && !(arguments.loader = connector_loader()))
        return EXIT_NO_DAEMON;
    signal(SIGCHLD, SIG_DFL); /* if ignored, there would be no status to wait for */
    bool has_tally = start_tally();
    int status = arguments.loader && arguments.n_options == 0
                     ? run_with_usual_daemon(invocation, &arguments)
                     : run_with_own_daemon(&arguments);
    if (has_tally && WIFEXITED(status) && WEXITSTATUS(status) < EXIT_NO_DAEMON)
        tools_print_summary(stderr, arguments.loader
                                        ? "The command read no file with libhdf5."
                                        : "For a program that is not written for it, add --vol.");
    free(arguments.loader);
    return WIFSIGNALED(status) ? die_of(WTERMSIG(status)) : WEXITSTATUS(status);
}
