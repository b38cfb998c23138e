#include "server/worker/runtime/sandbox.h"

#include <errno.h>

#ifdef H5C_WITH_SECCOMP

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include "proto/util/inherited_fds.h"
#include "server/jobs/job.h"

static const char *const harmless[] = {
    /* Descriptors that the worker already has. */
    "read",
    "pread64",
    "write",
    "pwrite64",
    "lseek",
    "recvmsg",
    "poll",
    "ppoll",
    "close",
    "fstat",
    "fdatasync",
    "sync_file_range",
    "fadvise64",
    "ftruncate",
    "memfd_create",
    /* Memory. */
    "brk",
    "mmap",
    "munmap",
    "mremap",
    "mprotect",
    "madvise",
    /* Time. */
    "clock_gettime",
    "gettimeofday",
    "time",
    "clock_nanosleep",
    "nanosleep",
    "setitimer",
    /* The worker's own signals, threads and exit. */
    "rt_sigaction",
    "rt_sigprocmask",
    "rt_sigreturn",
    "sigaltstack",
    "restart_syscall",
    "futex",
    "set_robust_list",
    "rseq",
    "sched_yield",
    "getcpu",
    "getrusage",
    "getpid",
    "gettid",
    "getrandom",
    "exit",
    "exit_group",
};

static int allow_all(scmp_filter_ctx filter)
{
    /* Each call is allowed if one argument, under a mask, has the given value. */
    const struct call_condition {
        const char *call;
        unsigned argument;
        uint64_t mask, value;
    } conditions[] = {
        {"sendmsg", 0, UINT32_MAX, WORKER_SOCKET_FD},
        {"sendto", 0, UINT32_MAX, WORKER_SOCKET_FD},
        /* Not F_SETLK or F_SETLEASE, which block writers, nor F_SETOWN, which sends signals. */
        {"fcntl", 1, UINT32_MAX, F_GETFL},
        {"fcntl", 1, UINT32_MAX, F_OFD_GETLK},
        {"fcntl", 1, UINT32_MAX, F_ADD_SEALS},
        {"fcntl", 1, UINT32_MAX, F_GET_SEALS},
        {"fcntl", 1, UINT32_MAX, F_DUPFD_CLOEXEC},
        {"prlimit64", 0, UINT32_MAX, 0},
        {"sched_getaffinity", 0, UINT32_MAX, 0},
        {"tgkill", 0, UINT32_MAX, (uint64_t)getpid()}, /* for abort */
        {"clone", 0, CLONE_THREAD, CLONE_THREAD},
        {"statx", 2, AT_EMPTY_PATH, AT_EMPTY_PATH},
        {"newfstatat", 3, AT_EMPTY_PATH, AT_EMPTY_PATH},
    };
    /* seccomp cannot inspect clone3's flags. ENOSYS makes the C library fall back on clone. */
    int rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    for (size_t i = 0; !rc && i < LENGTH(harmless); i++)
        rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(harmless[i]), 0);
    for (const struct call_condition *c = conditions; !rc && c < conditions + LENGTH(conditions);
         c++)
        rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(c->call), 1,
                              SCMP_CMP(c->argument, SCMP_CMP_MASKED_EQ, c->mask, c->value));
    return rc;
}

int sandbox_enter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOMEM;
    int log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    int rc = prctl(PR_SET_DUMPABLE, 0) ? -errno : allow_all(filter);
    /* Apply the filter to all threads, as a plugin may have started some. */
    if (!rc)
        rc = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    if (!rc)
        rc = silence_fds_up_to(STDERR_FILENO);
    if (!rc)
        rc = seccomp_load(filter); /* also sets no_new_privs */
    if (rc)
        dup2(log, STDERR_FILENO);
    fd_close(&log);
    seccomp_release(filter);
    return rc;
}

#else

int sandbox_enter(void)
{
    return -ENOSYS;
}

#endif
