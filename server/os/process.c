#include "server/os/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "proto/util/inherited_fds.h"
#include "proto/util/kernel.h"
#include "proto/util/threads.h"
#include "proto/wire/segment.h"
#include "server/os/log.h"

#define PSS_LIFETIME SECOND

/* A spawn request is one byte with the worker's descriptors. The reply is a pid_t. */
struct spawn_request {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(WORKER_N_FDS * sizeof(int))];
};

static int loop_end, thread_end;
static bool confined;

/* Returns where the descriptors go. Any that do not arrive stay -1. */
static int *request_init(struct spawn_request *request)
{
    *request = (struct spawn_request){.data = {&request->byte, 1},
                                      .message = {.msg_iov = &request->data,
                                                  .msg_iovlen = 1,
                                                  .msg_control = request->control,
                                                  .msg_controllen = sizeof request->control}};
    struct cmsghdr *header = (struct cmsghdr *)request->control;
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(WORKER_N_FDS * sizeof(int)),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    int *fds = (int *)CMSG_DATA(header);
    memset(fds, -1, WORKER_N_FDS * sizeof *fds);
    return fds;
}

/* Descriptors arrive in ascending order, so no dup2 can destroy a later one. */
static pid_t spawn(const int fds[WORKER_N_FDS])
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    /* Ctrl-C reaches the whole process group, but the daemon must stop its workers itself. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    char *arguments[] = {"h5cached", WORKER_ARGUMENT, confined ? CONFINED_ARGUMENT : NULL, NULL};
    pid_t pid = 0;
    int error = 0;
    for (int i = 0; !error && i < WORKER_N_FDS; i++)
        error = spawn_pass_fd(&actions, fds[i], WORKER_SOCKET_FD + i);
    if (!error)
        error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -error : pid;
}

/* Gives this thread a descriptor table with only `fd` and the standard streams. Before Linux 5.9
 * the call fails, and the thread goes on sharing the event loop's table. */
static void keep_only(unsigned fd)
{
    if (syscall(KERNEL_CLOSE_RANGE, fd + 1, UINT_MAX, KERNEL_CLOSE_RANGE_UNSHARE) == 0)
        syscall(KERNEL_CLOSE_RANGE, STDERR_FILENO + 1, fd - 1, 0);
}

static void *spawn_for_ever(void *unused)
{
    keep_only((unsigned)thread_end);
    for (;;) {
        struct spawn_request request;
        int *fds = request_init(&request);
        if (recvmsg(thread_end, &request.message, MSG_CMSG_CLOEXEC) < 0)
            continue;
        pid_t pid = fds[WORKER_N_FDS - 1] < 0 ? -EMFILE : spawn(fds);
        for (int i = 0; i < WORKER_N_FDS; i++)
            fd_close(&fds[i]);
        send(thread_end, &pid, sizeof pid, 0);
    }
    return unused;
}

bool process_start_spawner(bool confine_workers)
{
    confined = confine_workers;
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return false;
    loop_end = sockets[0];
    thread_end = sockets[1];
    return thread_start(NULL, spawn_for_ever, NULL);
}

/* Returns the pid of a worker that has copies of the descriptors, or a negative errno. */
static pid_t request_worker(const int fds[WORKER_N_FDS])
{
    struct spawn_request request;
    memcpy(request_init(&request), fds, WORKER_N_FDS * sizeof *fds);
    pid_t pid;
    if (TEMP_FAILURE_RETRY(sendmsg(loop_end, &request.message, 0)) < 0 ||
        TEMP_FAILURE_RETRY(recv(loop_end, &pid, sizeof pid, 0)) < 0)
        return -errno;
    return pid;
}

int process_spawn(struct process *process, int known_files)
{
    *process = (struct process){.statm = -1};
    int sockets[2] = {-1, -1};
    void *page = NULL;
    int progress = segment_writable(sizeof(struct progress));
    int rc =
        progress < 0 ? progress : segment_map_writable(progress, sizeof(struct progress), &page);
    process->progress = page;
    if (!rc && (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) ||
                fcntl(sockets[0], F_SETFL, O_NONBLOCK)))
        rc = -errno;
    if (!rc) {
        process->pid = request_worker((int[]){sockets[1], progress, known_files});
        rc = MIN(process->pid, 0);
    }
    fd_close(&progress);
    fd_close(&sockets[1]);
    if (!rc) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/statm", process->pid);
        process->statm = open(path, O_RDONLY | O_CLOEXEC);
        return sockets[0];
    }
    fd_close(&sockets[0]);
    process_deinit(process);
    return rc;
}

bool process_init_self(struct process *process)
{
    *process =
        (struct process){.pid = getpid(), .statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC)};
    if (process->statm < 0)
        log_line("cannot open /proc/self/statm: %s", strerror(errno));
    return process->statm >= 0;
}

void process_deinit(struct process *process)
{
    if (process->progress)
        munmap(process->progress, sizeof *process->progress);
    process->progress = NULL;
    fd_close(&process->statm);
}

int64_t process_cpu_time(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) ? 0 : clock_ns(clock);
}

bool process_reached_cpu_limit(const struct rusage *usage)
{
    struct timeval used;
    timeradd(&usage->ru_utime, &usage->ru_stime, &used);
    struct rlimit limit;
    /* The kernel enforces the limit by a coarser clock than rusage's, so allow a margin. */
    return getrlimit(RLIMIT_CPU, &limit) == 0 &&
           (double)used.tv_sec + (double)used.tv_usec / MILLION > 0.8 * (double)limit.rlim_max;
}

void process_measure(struct process *process)
{
    char text[128] = "";
    char *field = pread(process->statm, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    if (!field)
        return;
    uint64_t resident = strtoull(field, &field, 10), shared = strtoull(field, NULL, 10);
    process->private_bytes = (resident - shared) * (uint64_t)getpagesize();
    process->shared_bytes = shared * (uint64_t)getpagesize();
}

static uint64_t read_pss(pid_t pid)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *line =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\nPss:") : NULL;
    fd_close(&fd);
    return line ? strtoull(line + strlen("\nPss:"), NULL, 10) * KIB : 0;
}

/* Private bytes are always current, so only the shared part needs the costly smaps_rollup. */
uint64_t process_pss(struct process *process, bool may_measure)
{
    int64_t now = monotonic_ns();
    bool outdated = !process->pss_measured_at || now - process->pss_measured_at > PSS_LIFETIME;
    uint64_t pss = may_measure && outdated ? read_pss(process->pid) : 0;
    if (pss > 0) {
        process->pss_excess = (int64_t)(pss - process->private_bytes);
        process->pss_measured_at = now;
    }
    return (uint64_t)MAX(0, (int64_t)process->private_bytes + process->pss_excess);
}
