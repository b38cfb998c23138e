/* h5cached: the daemon, and with WORKER_ARGUMENT one of its workers. */
#include <argp.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/util/inherited_fds.h"
#include "server/daemon.h"
#include "server/jobs/job.h"
#include "server/os/log.h"
#include "server/setup/inheritance.h"

/* If stderr were closed, a socket could get descriptor 2 and receive the log. */
static void open_standard_fds(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    fd_close(&fd);
}

/* Blocks SIGTERM and SIGINT if `hold` is set, and unblocks every other signal. */
static void hold_signals(bool hold)
{
    sigset_t signals;
    sigemptyset(&signals);
    if (hold) {
        sigaddset(&signals, SIGTERM);
        sigaddset(&signals, SIGINT);
    }
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
}

/* Detaches from the parent's standard streams, and tells the parent that the socket listens. */
static bool leave_starter(int *ready)
{
    if (silence_fds_up_to(STDERR_FILENO)) {
        log_line("cannot go into the background: %s", strerror(errno));
        return false;
    }
    bool told = write(*ready, "", 1) == 1 || errno == EPIPE;
    fd_close(ready);
    return told;
}

/* `ready` is the pipe to the parent of a private daemon. */
static int run(const struct options *options, int ready)
{
    int code = EXIT_FAILURE;
    struct listener listener;
    struct daemon *daemon = NULL;
    hold_signals(true);
    enum listen_result result = listener_init(&listener, options->socket, options->is_shared);
    inheritance_leave_folder();
    if (result == LISTEN_OK)
        daemon = daemon_new(options, &listener);
    else if (result == LISTEN_TAKEN && options->is_private)
        code = EXIT_SUCCESS;
    else if (result == LISTEN_TAKEN)
        log_line("a daemon is already running on %s", listener.address.sun_path);
    hold_signals(false);
    if (daemon && (!options->is_private || leave_starter(&ready)))
        code = daemon_run(daemon);
    hold_signals(true);
    daemon_free(daemon);
    listener_deinit(&listener);
    return code;
}

static int run_in_background(const struct options *options)
{
    close_fds_from(STDERR_FILENO + 1); /* an inherited one may carry the program's file lock */
    signal(SIGCHLD, SIG_DFL);
    int ready[2];
    pid_t child = pipe2(ready, O_CLOEXEC) ? -1 : fork();
    if (child < 0) {
        log_line("cannot start a process: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    if (child == 0) {
        close(ready[0]);
        setsid();
        return run(options, ready[1]);
    }
    close(ready[1]);
    char byte;
    if (TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) == 1)
        return EXIT_SUCCESS;
    int status;
    return waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

static void print_version(FILE *stream, struct argp_state *state)
{
    (void)state;
    fprintf(stream, "h5cached " H5C_VERSION_STRING "\nlibhdf5 %s\n", worker_hdf5_version());
}

int main(int argc, char **argv)
{
    if (argc >= 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0) {
        prctl(PR_SET_NAME, "h5cached-worker"); /* rather than "exe" */
        return worker_main(argc > 2 && strcmp(argv[2], CONFINED_ARGUMENT) == 0);
    }
    open_standard_fds();
    setvbuf(stderr, NULL, _IOLBF, 0);
    struct options options;
    argp_program_version_hook = print_version;
    options_parse(&options, argc, argv);
    if (options.is_private)
        inheritance_forget_reader();
    options_settle(&options);
    signal(SIGPIPE, SIG_IGN);
    if (!inheritance_lift_limits())
        return EXIT_FAILURE;
    options.hdf5_version = worker_hdf5_version();
    if (options.is_shared) /* a shared daemon holds every user's descriptors */
        prctl(PR_SET_DUMPABLE, 0);
    return options.is_private ? run_in_background(&options) : run(&options, -1);
}
