/*
 * For LD_PRELOAD: makes files behave as on a network file system. $SHIM_TRAITS has any of
 * - seconds: timestamps are whole seconds;
 * - behind=N: the clock that makes them is N seconds behind;
 * - elsewhere: every device has another number, as on another host;
 * - alike: all regular files have one inode number, and the same times;
 * - old: there are no unique mount ids, as before Linux 6.8;
 * - nfs: the attributes of files named *.h5 stay cached until an open or a forced statx, a path
 *   keeps its meaning until it is opened, and a deleted file answers ESTALE.
 */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_FILES 256

/* A test may set this, to act at the worst moment: just before the next pread. */
void (*shim_before_read)(void);
unsigned shim_n_stale;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct statx attributes[MOST_FILES];
static struct lookup {
    char *path;
    int fd;
} lookups[MOST_FILES];

static bool has_trait(const char *trait)
{
    const char *traits = getenv("SHIM_TRAITS");
    return traits && strstr(traits, trait);
}

static bool is_on_nfs(int fd)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return has_trait("nfs") && readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".h5");
}

static int ask_server(int fd, struct statx *found)
{
    if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, found))
        return -1;
    if (found->stx_nlink > 0)
        return 0;
    shim_n_stale++;
    errno = ESTALE;
    return -1;
}

static int stat_on_nfs(int fd, bool forced, struct statx *found)
{
    int rc = ask_server(fd, found);
    pthread_mutex_lock(&lock);
    struct statx *cached = &attributes[found->stx_ino % MOST_FILES];
    if (!forced && cached->stx_ino == found->stx_ino) {
        *found = *cached;
        rc = 0;
    } else if (rc == 0) {
        *cached = *found;
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

/* The path's entry, or else an empty one. */
static struct lookup *find_lookup(const char *path)
{
    struct lookup *lookup = lookups;
    while (lookup->path && strcmp(lookup->path, path) != 0)
        if (++lookup == lookups + MOST_FILES)
            abort();
    return lookup;
}

int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    mode_t mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    int fd = openat(AT_FDCWD, file, oflag, mode);
    if (fd < 0 || !is_on_nfs(fd))
        return fd;
    stat_on_nfs(fd, true, &(struct statx){0});
    pthread_mutex_lock(&lock);
    struct lookup *lookup = find_lookup(file);
    if (lookup->path)
        close(lookup->fd);
    else
        lookup->path = strdup(file);
    lookup->fd = openat(AT_FDCWD, file, O_PATH | O_CLOEXEC); /* a copy would keep its flock */
    pthread_mutex_unlock(&lock);
    return fd;
}

__typeof__(open) open64 __attribute__((alias("open"))); /* as libhdf5 2.x calls it */

int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    pthread_mutex_lock(&lock);
    const struct lookup *lookup = find_lookup(path);
    int fd = lookup->path ? lookup->fd : dirfd;
    pthread_mutex_unlock(&lock);
    int rc = is_on_nfs(fd) ? stat_on_nfs(fd, flags & AT_STATX_FORCE_SYNC, buf)
                           : (int)syscall(SYS_statx, dirfd, path, flags, mask, buf);
    if (has_trait("seconds"))
        buf->stx_mtime.tv_nsec = buf->stx_ctime.tv_nsec = 0;
    const char *traits = getenv("SHIM_TRAITS"), *behind = traits ? strchr(traits, '=') : NULL;
    if (behind) {
        long lag = strtol(behind + 1, NULL, 10);
        buf->stx_mtime.tv_sec -= lag;
        buf->stx_ctime.tv_sec -= lag;
    }
    if (has_trait("elsewhere"))
        buf->stx_dev_minor += 100;
    if (has_trait("alike") && S_ISREG(buf->stx_mode)) {
        buf->stx_ino = 1;
        buf->stx_mtime = buf->stx_ctime = (struct statx_timestamp){1000, 123456789, 0};
    }
    if (has_trait("old"))
        buf->stx_mask &= STATX_BASIC_STATS;
    return rc;
}

int fstatfs(int fildes, struct statfs *buf)
{
    int rc = (int)syscall(SYS_fstatfs, fildes, buf);
    if (is_on_nfs(fildes))
        buf->f_type = NFS_SUPER_MAGIC;
    return rc;
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    void (*act)(void) = shim_before_read;
    shim_before_read = NULL;
    if (act)
        act();
    if (is_on_nfs(fd) && ask_server(fd, &(struct statx){0}))
        return -1;
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
