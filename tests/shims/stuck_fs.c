/*
 * For LD_PRELOAD: a file system that has stopped answering. Calls on files named stuck*.h5, and on
 * all in a folder named stuck-store, sleep for as long as a test holds an exclusive flock on the
 * file $SHIM_GATE.
 */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static void wait_at_gate(int fd)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *gate_path = getenv("SHIM_GATE");
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    bool is_stuck = name && strstr(name, "/stuck") && strstr(name, ".h5");
    if (!gate_path || !(is_stuck || strstr(path, "/stuck-store/")))
        return;
    int gate = open(gate_path, O_RDONLY | O_CLOEXEC);
    if (gate < 0)
        abort();
    flock(gate, LOCK_SH);
    syscall(SYS_close, gate);
}

int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    if (!(flags & AT_STATX_DONT_SYNC)) /* which the kernel answers from its cache */
        wait_at_gate(dirfd);
    return (int)syscall(SYS_statx, dirfd, path, flags, mask, buf);
}

int fstat(int fd, struct stat *buf)
{
    wait_at_gate(fd);
    return (int)syscall(SYS_fstat, fd, buf);
}

#if !__GLIBC_PREREQ(2, 33) /* whose fstat is only a header's name for this */
int __fxstat(int version, int fd, struct stat *buf)
{
    (void)version;
    wait_at_gate(fd);
    return (int)syscall(SYS_fstat, fd, buf);
}
#endif

int fstatfs(int fildes, struct statfs *buf)
{
    wait_at_gate(fildes);
    return (int)syscall(SYS_fstatfs, fildes, buf);
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    wait_at_gate(fd);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

int close(int fd)
{
    wait_at_gate(fd);
    return (int)syscall(SYS_close, fd);
}
