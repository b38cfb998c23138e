#include "server/worker/locks.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* The kernel lists this much at an instant. In a longer list, an unlock can hide another's line. */
#define LIST_PIECE_BYTES KIB
#define LONG_LIST_SCANS 3
#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFC

struct write_lock {
    uint64_t inode, device;
    long owner;
    bool is_flock;
};

/* Reading /proc/locks can take milliseconds, so a copy serves for all files that are older. */
static struct lock_list {
    FILE *stream;
    bool is_complete;
    int64_t read_at;
    struct buffer locks; /* of struct write_lock */
} list;

/* As in "1: FLOCK  ADVISORY  WRITE 4242 fe:01:1234 0 EOF". A waiter's line has "->". */
static bool parse_write_lock(const char *line, struct write_lock *lock)
{
    char *at = strstr(line, " WRITE ");
    if (!at || strstr(line, "->") || strstr(line, "LEASE") || strstr(line, "DELEG"))
        return false;
    lock->is_flock = strstr(line, "FLOCK");
    lock->owner = strtol(at + strlen(" WRITE "), &at, 10);
    unsigned long device_major = strtoul(at, &at, 16);
    unsigned long device_minor = *at == ':' ? strtoul(at + 1, &at, 16) : 0;
    lock->device = makedev(device_major, device_minor);
    lock->inode = *at == ':' ? strtoull(at + 1, NULL, 10) : 0;
    return true;
}

static void read_list(void)
{
    int64_t now = monotonic_ns();
    buffer_reset(&list.locks);
    for (int scan = 0; list.stream && scan < LONG_LIST_SCANS; scan++) {
        fflush(list.stream); /* or the rewind might keep what is buffered */
        rewind(list.stream);
        char line[256];
        struct write_lock lock;
        while (fgets(line, sizeof line, list.stream))
            if (parse_write_lock(line, &lock))
                buffer_append(&list.locks, &lock, sizeof lock);
        if (ftell(list.stream) < (long)LIST_PIECE_BYTES)
            break;
    }
    list.read_at = list.locks.failed ? 0 : now;
}

void locks_init(void)
{
    struct stat pid_namespace;
    list.stream = fopen("/proc/locks", "re");
    list.is_complete = list.stream && stat("/proc/self/ns/pid", &pid_namespace) == 0 &&
                       pid_namespace.st_ino == FIRST_PID_NAMESPACE_INODE;
    signal(SIGIO, SIG_IGN); /* a broken lease sends it */
}

/* True if a process has another file with this inode number open, and not this one. */
static bool holds_only_namesake(long pid, const struct stamp *stamp)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%ld/fd", pid);
    DIR *folder = opendir(path);
    bool has_file = false, has_namesake = false;
    for (const struct dirent *entry; folder && !has_file && (entry = readdir(folder));) {
        struct statx found;
        if (statx(dirfd(folder), entry->d_name, STAT_CACHED, STATX_INO, &found) ||
            found.stx_ino != stamp->inode)
            continue;
        has_file = makedev(found.stx_dev_major, found.stx_dev_minor) == stamp->device;
        has_namesake = true;
    }
    if (folder)
        closedir(folder);
    return has_namesake && !has_file;
}

static bool is_on_file(const struct write_lock *lock, const struct claim *claim)
{
    const struct stamp *stamp = &claim->stamp;
    if (lock->inode != stamp->inode)
        return false;
    return lock->device == stamp->device ||
           (claim->traits & FS_HIDES_DEVICE && major(lock->device) == 0 &&
            !holds_only_namesake(lock->owner, stamp));
}

static bool is_listed(const struct claim *claim, bool any_kind)
{
    const struct write_lock *locks = (const struct write_lock *)list.locks.data;
    for (size_t i = 0; i < list.locks.size / sizeof *locks; i++)
        if ((any_kind || locks[i].is_flock) && is_on_file(&locks[i], claim))
            return true;
    return false;
}

/* NFS turns flock into this kind of lock, so this also sees writers on other hosts. */
static bool has_range_lock(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool locks_find_writer(int fd, const struct claim *claim, bool is_marked)
{
    if (claim->traits & FS_IMAGE)
        return false;
    if ((is_marked || claim->traits & FS_SERVER_LOCKS) && has_range_lock(fd))
        return true;
    bool list_is_newer =
        list.read_at && monotonic_ns() - list.read_at < claim->age - stamp_tick(&claim->stamp);
    if (list_is_newer && !is_listed(claim, is_marked))
        return false;
    read_list();
    return is_listed(claim, is_marked);
}

bool locks_are_all_visible(const struct claim *claim)
{
    return list.is_complete || claim->traits & FS_SERVER_LOCKS;
}

/*
 * A read lease is refused while the file is open for writing. Unlike a lock, it makes a writer that
 * arrives in this microsecond wait rather than fail. It is taken through a descriptor of our own,
 * so that it would die with us.
 */
enum writer_presence locks_probe_for_writer(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int own = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (own < 0)
        return WRITER_UNKNOWN;
    int error = fcntl(own, F_SETLEASE, F_RDLCK) ? errno : 0;
    close(own);
    return !error ? WRITER_ABSENT : error == EAGAIN ? WRITER_PRESENT : WRITER_UNKNOWN;
}
