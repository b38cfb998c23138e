#include "client/ctl/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/ctl/command.h"
#include "client/src/daemon/locate.h"
#include "proto/util/threads.h"
#include "proto/wire/endpoint.h"

#define LINE_FD (STDERR_FILENO + 1)
#define STOP_PATIENCE (30 * SECOND)
#define SOCKET_NAME "/socket"

/* The keeper's one message. */
struct news {
    int status;
    struct sockaddr_un address;
};

/* Beside the folder of the user's private daemon, whose place suits batch jobs. */
static bool make_folder(struct sockaddr_un *address)
{
    struct sockaddr_un usual;
    endpoint_private(false, &usual);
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

static _Noreturn void become_daemon(char *socket, char *const *options, size_t n_options)
{
    char **words = allocated(calloc(n_options + 4, sizeof *words));
    words[0] = "h5cached";
    words[1] = "--socket";
    words[2] = socket;
    memcpy(words + 3, options, n_options * sizeof *words);
    /* These are meant for the command, if that is a service. */
    unsetenv("NOTIFY_SOCKET");
    unsetenv("LISTEN_FDS");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    char found[PATH_MAX];
    const char *named = getenv("H5C_DAEMON");
    const char *program = find_daemon_program(named && *named ? named : NULL, found);
    execvp(program, words);
    fail("cannot start %s: %s", program, strerror(errno));
    _exit(EXIT_FAILURE);
}

/* Leaves it to be reaped, so that its id stays safe to signal. */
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
            fail("the daemon did not start, so the command was not run");
            return code == EXIT_USAGE ? EXIT_USAGE : EXIT_NO_DAEMON;
        }
        if (await_fd(LINE_FD, POLLIN, monotonic_ns() + MILLISECOND))
            return EXIT_NO_DAEMON;
    }
    return EXIT_SUCCESS;
}

static void end_daemon(pid_t daemon)
{
    kill(daemon, SIGTERM);
    kill(daemon, SIGCONT);
    int code;
    for (int64_t deadline = monotonic_ns() + STOP_PATIENCE;
         !has_exited(daemon, &code) && monotonic_ns() < deadline;)
        sleep_ns(MILLISECOND);
    kill(daemon, SIGKILL);
    waitpid(daemon, NULL, 0);
}

/* It must not hold the command's pipes or locks, nor die with its terminal or by our name. */
static void detach(int line)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "h5c-keeper");
    dup2(line, LINE_FD);
    fcntl(LINE_FD, F_SETFD, FD_CLOEXEC);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDOUT_FILENO; fd++)
        dup2(null, fd);
    closefrom(LINE_FD + 1);
}

void leave_folder(void)
{
    if (chdir("/"))
        fail("cannot leave the working folder: %s", strerror(errno));
}

static void keep(char *const *options, size_t n_options)
{
    struct news news = {.status = EXIT_NO_DAEMON};
    if (!make_folder(&news.address))
        return;
    char *socket = news.address.sun_path;
    pid_t daemon = fork();
    if (daemon == 0)
        become_daemon(socket, options, n_options);
    leave_folder();
    if (daemon < 0) {
        fail("cannot start a process: %s", strerror(errno));
    } else {
        news.status = await_daemon(daemon, socket);
        char byte;
        if (send(LINE_FD, &news, sizeof news, MSG_NOSIGNAL) > 0)
            TEMP_FAILURE_RETRY(recv(LINE_FD, &byte, 1, 0));
        end_daemon(daemon);
    }
    unlink(socket);
    rmdir(dirname(socket));
}

int keeper_start(struct keeper *keeper, char *const *options, size_t n_options)
{
    int line[2] = {-1, -1};
    bool is_linked = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) == 0;
    *keeper = (struct keeper){.pid = is_linked ? fork() : -1, .line = line[0]};
    if (keeper->pid == 0) {
        close(line[0]);
        detach(line[1]);
        keep(options, n_options);
        _exit(EXIT_SUCCESS);
    }
    if (keeper->pid < 0)
        fail("cannot start a process: %s", strerror(errno));
    fd_close(&line[1]);
    struct news news;
    if (!is_linked || TEMP_FAILURE_RETRY(recv(line[0], &news, sizeof news, 0)) != sizeof news)
        return EXIT_NO_DAEMON;
    keeper->address = news.address;
    return news.status;
}

void keeper_stop(struct keeper *keeper)
{
    fd_close(&keeper->line);
    if (keeper->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
}
