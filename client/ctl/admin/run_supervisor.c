#include "client/ctl/admin/run_supervisor.h"

#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "h5ctools.h"
#include "proto/util/inherited_fds.h"
#include "proto/util/threads.h"
#include "proto/wire/endpoint.h"

#define CONTROL_FD (STDERR_FILENO + 1)
#define STOP_TIMEOUT (30 * SECOND)
#define SOCKET_NAME "/socket"
#define NOT_STARTED "the daemon did not start, so the command was not run"

/* The supervisor's one message. */
struct start_outcome {
    int status;
    struct sockaddr_un address;
};

/* Makes the socket's folder where private daemons have theirs, which suits batch jobs. */
static bool make_folder(struct sockaddr_un *address)
{
    struct sockaddr_un usual;
    endpoint_private(false, 0, &usual);
    const char *base = dirname(dirname(usual.sun_path));
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t room = sizeof address->sun_path - strlen(SOCKET_NAME);
    snprintf(address->sun_path, room, "%s/h5cctl-run-XXXXXX", base);
    if (!mkdtemp(address->sun_path)) {
        fail("cannot make a folder in %s: %s", base, strerror(errno));
        return false;
    }
    memcpy(strchr(address->sun_path, '\0'), SOCKET_NAME, sizeof SOCKET_NAME);
    return true;
}

/* Returns the daemon's pid, or 0 after reporting a failure. */
static pid_t start_daemon(const char *socket, char *const *options, size_t n_options)
{
    /* These variables are meant for the command, if it is a systemd service. */
    unsetenv("NOTIFY_SOCKET");
    unsetenv("LISTEN_FDS");
    setenv(QUIET_START_VARIABLE, "1", 1);
    const char *named = getenv("H5C_DAEMON");
    int input[2] = {-1, -1};
    int error = pipe2(input, O_CLOEXEC) ? errno : 0;
    struct daemon_spawn spawn = {named && *named ? named : NULL,
                                 socket,
                                 options,
                                 n_options,
                                 .input = input[0],
                                 .log = STDERR_FILENO,
                                 .found = "h5cached"};
    if (error || (error = tools_spawn_daemon(&spawn))) {
        fail("cannot start %s: %s", spawn.found, strerror(error));
        fail(NOT_STARTED);
        return 0;
    }
    /* If the supervisor is killed, this pipe closes, and the kernel sends the daemon SIGTERM. */
    fcntl(input[0], F_SETOWN, spawn.pid);
    fcntl(input[0], F_SETSIG, SIGTERM);
    fcntl(input[0], F_SETFL, O_ASYNC);
    return spawn.pid;
}

/* Does not reap the daemon, so that its pid stays safe to signal. */
static bool has_exited(pid_t daemon, int *code)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)daemon, &info, WEXITED | WNOHANG | WNOWAIT);
    *code = info.si_code == CLD_EXITED ? info.si_status : EXIT_FAILURE;
    return info.si_pid != 0;
}

static bool answers(const char *socket)
{
    h5c_client *client;
    int rc = h5c_connect(&client, &(h5c_options){.socket = socket, .timeout_ms = 1000});
    h5c_disconnect(client);
    return rc == H5C_OK;
}

static int await_daemon(pid_t daemon, const char *socket)
{
    for (int code; !answers(socket);) {
        if (has_exited(daemon, &code)) {
            fail(NOT_STARTED);
            return code == EXIT_USAGE ? EXIT_USAGE : EXIT_NO_DAEMON;
        }
        if (await_fd(CONTROL_FD, POLLIN, monotonic_ns() + MILLISECOND))
            return EXIT_NO_DAEMON;
    }
    return EXIT_SUCCESS;
}

static void end_daemon(pid_t daemon)
{
    kill(daemon, SIGTERM);
    kill(daemon, SIGCONT);
    int code;
    for (int64_t deadline = monotonic_ns() + STOP_TIMEOUT;
         !has_exited(daemon, &code) && monotonic_ns() < deadline;)
        sleep_ns(MILLISECOND);
    kill(daemon, SIGKILL);
    waitpid(daemon, NULL, 0);
}

/* The supervisor must not hold the command's pipes or locks, and must survive the terminal's hangup
 * and a `pkill h5cctl`. */
static void detach(int control)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "h5c-supervisor");
    dup2(control, CONTROL_FD);
    fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
    silence_fds_up_to(STDOUT_FILENO);
    close_fds_from(CONTROL_FD + 1);
}

void leave_folder(void)
{
    if (chdir("/"))
        fail("cannot leave the working folder: %s", strerror(errno));
}

static void supervise(char *const *options, size_t n_options)
{
    struct start_outcome outcome = {.status = EXIT_NO_DAEMON};
    if (!make_folder(&outcome.address))
        return;
    char *socket = outcome.address.sun_path;
    pid_t daemon = start_daemon(socket, options, n_options);
    leave_folder();
    if (daemon) {
        outcome.status = await_daemon(daemon, socket);
        char byte;
        if (send(CONTROL_FD, &outcome, sizeof outcome, MSG_NOSIGNAL) > 0)
            TEMP_FAILURE_RETRY(recv(CONTROL_FD, &byte, 1, 0));
        end_daemon(daemon);
    }
    unlink(socket);
    rmdir(dirname(socket));
}

int supervisor_start(struct run_supervisor *supervisor, char *const *options, size_t n_options)
{
    int control[2] = {-1, -1};
    bool has_pair = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0;
    *supervisor = (struct run_supervisor){.pid = has_pair ? fork() : -1, .control = control[0]};
    if (supervisor->pid == 0) {
        close(control[0]);
        detach(control[1]);
        supervise(options, n_options);
        _exit(EXIT_SUCCESS);
    }
    if (supervisor->pid < 0)
        fail("cannot start a process: %s", strerror(errno));
    fd_close(&control[1]);
    struct start_outcome outcome;
    if (!has_pair ||
        TEMP_FAILURE_RETRY(recv(control[0], &outcome, sizeof outcome, 0)) != sizeof outcome)
        return EXIT_NO_DAEMON;
    supervisor->address = outcome.address;
    return outcome.status;
}

void supervisor_stop(struct run_supervisor *supervisor)
{
    fd_close(&supervisor->control);
    if (supervisor->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(supervisor->pid, NULL, 0));
}
