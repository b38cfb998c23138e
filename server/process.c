#include "server/process.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "proto/wire/segment.h"
#include "server/spawner.h"

int process_spawn(struct process *process)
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
        process->pid = spawner_spawn(sockets[1], progress);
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
    /* The kernel judges by a coarser clock than it reports. */
    return getrlimit(RLIMIT_CPU, &limit) == 0 &&
           (double)used.tv_sec + (double)used.tv_usec / MILLION > 0.8 * (double)limit.rlim_max;
}

uint64_t process_pss(pid_t pid)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *line =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\nPss:") : NULL;
    fd_close(&fd);
    return line ? strtoull(line + strlen("\nPss:"), NULL, 10) * KIB : 0;
}

uint64_t usable_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus))
        return (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    return (uint64_t)CPU_COUNT(&cpus);
}
