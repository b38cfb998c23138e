#include <poll.h>
#include <sys/socket.h>

#include "client/ctl/commands/command.h"
#include "h5ctools.h"
#include "proto/util/kernel.h"
#include "proto/wire/endpoint.h"

#define EXIT_WAIT_SECONDS 60

/* Opens a silent connection, which hangs up when the daemon exits. -1 on failure. */
static int open_sentinel(const char *path)
{
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (endpoint_from_path(path, &address) ||
                    connect(fd, (struct sockaddr *)&address, sizeof address)))
        fd_close(&fd);
    return fd;
}

/* Opens a pidfd, unless SO_PEERCRED shows that the daemon's pid is from another PID namespace. */
static int open_process(int sentinel, pid_t pid)
{
    struct ucred peer;
    if (getsockopt(sentinel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        peer.pid != pid)
        return -1;
    return (int)syscall(KERNEL_PIDFD_OPEN, pid, 0);
}

static int await_exit(int sentinel, pid_t pid)
{
    int process = open_process(sentinel, pid);
    struct pollfd end = process >= 0 ? (struct pollfd){.fd = process, .events = POLLIN}
                                     : (struct pollfd){.fd = sentinel, .events = POLLRDHUP};
    int ready = (int)TEMP_FAILURE_RETRY(poll(&end, 1, EXIT_WAIT_SECONDS * 1000));
    fd_close(&process);
    if (ready <= 0)
        return fail("the daemon (pid %d) has not exited after %d seconds", pid, EXIT_WAIT_SECONDS);
    return EXIT_SUCCESS;
}

static void take_pid(struct cursor *values, void *pid)
{
    *(pid_t *)pid = (pid_t)decode_uint(values, INT32_MAX);
}

int command_stop(struct invocation *invocation)
{
    static const struct argp argp = {.doc = "Stops the daemon, and returns once it has exited."};
    command_parse(invocation, &argp, NULL);
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    int sentinel = open_sentinel(tools_socket(client));
    if (sentinel < 0)
        return fail("cannot connect to %s: %s", tools_socket(client), strerror(errno));
    pid_t pid = 0;
    int rc = tools_control(client, OP_STOP, (struct bytes){0}, take_pid, &pid);
    int status = rc == H5C_OK ? await_exit(sentinel, pid) : fail_library();
    fd_close(&sentinel);
    return status;
}
