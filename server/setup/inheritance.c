#include "server/setup/inheritance.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "proto/rpc/counters.h"
#include "proto/wire/plugin_path.h"
#include "server/jobs/job.h"
#include "server/os/log.h"

#define MIN_FDS 64
#define PREPARED_FDS 16384
#define MOST_CPUS 8192
#define IOPRIO_OF_PROCESS 1 /* IOPRIO_WHO_PROCESS, which older kernels' headers lack */

static rlim_t set_soft_limit(int resource, rlim_t wanted)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (getrlimit(resource, &limit) == 0 &&
        setrlimit(resource, &(struct rlimit){MIN(wanted, limit.rlim_max), limit.rlim_max}) == 0)
        return MIN(wanted, limit.rlim_max);
    return limit.rlim_cur;
}

bool inheritance_lift_limits(void)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_NPROC};
    for (size_t i = 0; i < LENGTH(resources); i++)
        set_soft_limit(resources[i], RLIM_INFINITY);
    /* The stack limit stays finite, because a worker's allowance does not count its stack. */
    set_soft_limit(RLIMIT_STACK, WORKER_STACK_BYTES);
    /* RLIMIT_FSIZE applies to shared segments too. */
    signal(SIGXFSZ, SIG_IGN);
    if (set_soft_limit(RLIMIT_FSIZE, RLIM_INFINITY) >= COUNTER_PAGE_BYTES)
        return true;
    log_line("ulimit -f is too low: shared memory counts as a file, and takes %d KiB",
             (int)(COUNTER_PAGE_BYTES / KIB));
    return false;
}

size_t inheritance_lift_fd_limit(void)
{
    size_t max_fds = set_soft_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    if (max_fds < MIN_FDS) {
        log_line("the limit of %zu open descriptors is too low: it takes %d", max_fds, MIN_FDS);
        return 0;
    }
    /* Grow the descriptor table now: with threads, each growth waits for an RCU grace period. */
    int high = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)MIN(max_fds, PREPARED_FDS) - 1);
    fd_close(&high);
    return max_fds;
}

/* Errors are ignored: the kernel confines these settings to the cgroup and the user's rights. */
static void reset_scheduling(void)
{
    cpu_set_t all[MOST_CPUS / CPU_SETSIZE];
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 0);
    syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, 0);
}

void inheritance_forget_reader(void)
{
    /* The reader's service manager would mistake the daemon's notifications for the reader's. */
    static const char *const names[] = {"NOTIFY_SOCKET",  "LISTEN_FDS",   "LISTEN_PID",
                                        "LISTEN_FDNAMES", "WATCHDOG_PID", "WATCHDOG_USEC"};
    for (size_t i = 0; i < LENGTH(names); i++)
        unsetenv(names[i]);
    umask(022);
    reset_scheduling();
}

struct search_path {
    const char *name, *separators;
    bool lists_files; /* an entry with no slash is a library name, not a relative path */
};

/* Makes the relative entries of a search path absolute. False if that cannot be done. */
static bool anchor(const struct search_path *path, const char *folder)
{
    const char *entry = getenv(path->name);
    if (!entry)
        return true;
    char *anchored = NULL;
    size_t size;
    FILE *out = open_memstream(&anchored, &size);
    if (!out)
        return false;
    bool ok = true;
    while (*entry) {
        size_t length = strcspn(entry, path->separators);
        /* Skip entries that the loader ($ORIGIN) or libhdf5 (@default) expands. */
        if (length > 0 && !strchr("/$@", *entry) &&
            (!path->lists_files || memchr(entry, '/', length))) {
            ok &= folder && !strpbrk(folder, path->separators);
            fprintf(out, "%s/", ok ? folder : "");
        }
        length += entry[length] != '\0';
        fwrite(entry, 1, length, out);
        entry += length;
    }
    ok = fclose(out) == 0 && ok && setenv(path->name, anchored, 1) == 0;
    free(anchored);
    return ok;
}

void inheritance_leave_folder(void)
{
    static const struct search_path paths[] = {{PLUGIN_PATH_VARIABLE, ":", false},
                                               {"LD_LIBRARY_PATH", ":;", false},
                                               {"LD_PRELOAD", ": ", true}};
    char buffer[PATH_MAX];
    const char *folder = getcwd(buffer, sizeof buffer);
    bool may_leave = true;
    for (size_t i = 0; i < LENGTH(paths); i++)
        may_leave &= anchor(&paths[i], folder);
    if (!may_leave || chdir("/"))
        log_line("cannot leave the working folder, which stays busy");
}
