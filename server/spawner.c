#include "server/spawner.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>

#include "server/jobs/job.h"
#include "server/thread.h"

/* An order is one byte with the worker's descriptors. The outcome comes back as a pid_t. */
struct order {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
};

static int loop_end, thread_end;
static bool confined;

/* Returns where the two descriptors go. Any that do not arrive stay -1. */
static int *order_init(struct order *order)
{
    *order = (struct order){.data = {&order->byte, 1},
                            .message = {.msg_iov = &order->data,
                                        .msg_iovlen = 1,
                                        .msg_control = order->control,
                                        .msg_controllen = sizeof order->control}};
    struct cmsghdr *header = (struct cmsghdr *)order->control;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(2 * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    int *fds = (int *)CMSG_DATA(header);
    fds[0] = fds[1] = -1;
    return fds;
}

/* Descriptors arrive in ascending order, so the first dup2 cannot destroy `progress`. */
static pid_t spawn(int socket, int progress)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    /* Ctrl-C reaches the whole process group, and it is for the daemon to stop its workers. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    char *arguments[] = {"h5cached", WORKER_ARGUMENT, confined ? CONFINED_ARGUMENT : NULL, NULL};
    pid_t pid = 0;
    int error = posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET_FD);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, progress, WORKER_PROGRESS_FD);
    if (!error)
        error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -error : pid;
}

/* Before Linux 5.9 this fails, and the thread goes on sharing the event loop's table. */
static void keep_only(unsigned fd)
{
    if (close_range(fd + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) == 0)
        close_range(STDERR_FILENO + 1, fd - 1, 0);
}

static void *spawn_for_ever(void *unused)
{
    keep_only((unsigned)thread_end);
    for (;;) {
        struct order order;
        int *fds = order_init(&order);
        if (recvmsg(thread_end, &order.message, MSG_CMSG_CLOEXEC) < 0)
            continue;
        pid_t pid = fds[1] < 0 ? -EMFILE : spawn(fds[0], fds[1]);
        fd_close(&fds[0]);
        fd_close(&fds[1]);
        send(thread_end, &pid, sizeof pid, 0);
    }
    return unused;
}

bool spawner_start(bool confine_workers)
{
    confined = confine_workers;
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return false;
    loop_end = sockets[0];
    thread_end = sockets[1];
    return thread_launch(spawn_for_ever);
}

pid_t spawner_spawn(int socket, int progress)
{
    struct order order;
    int *fds = order_init(&order);
    fds[0] = socket;
    fds[1] = progress;
    pid_t pid;
    if (TEMP_FAILURE_RETRY(sendmsg(loop_end, &order.message, 0)) < 0 ||
        TEMP_FAILURE_RETRY(recv(loop_end, &pid, sizeof pid, 0)) < 0)
        return -errno;
    return pid;
}
