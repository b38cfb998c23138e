#include "server/worker/files/writers.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "proto/model/signature.h"
#include "server/worker/hdf5/failure.h"

/*
 * One read of /proc/locks gives at most a page, and the kernel counts lines from the start for the
 * next. An unlock in between can hide another lock's line, so a longer list is scanned repeatedly.
 */
#define LIST_PIECE_BYTES (4 * KIB)
#define LINE_BYTES 256
#define LONG_LIST_SCANS 3
#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFC
#define MOST_CLOCK_SKEW (3600 * SECOND)
/* Another host flushes a write far sooner than this, even with the clocks minutes apart. */
#define WRITEBACK_TIME (3600 * SECOND)

struct write_lock {
    uint64_t inode, device;
    long owner;
    bool is_flock;
};

/* Reading /proc/locks can take milliseconds, so one copy serves all stamps that are older. */
static struct lock_list {
    FILE *stream;
    bool is_complete; /* only in the first PID namespace does the list have every lock */
    int64_t read_at;
    VECTOR(struct write_lock) locks;
} list;

enum {
    VERSION_AT = 8,
    FLAGS_AT = 11,
    FLAGS_BEFORE_VERSION_2_AT = 20,
};

enum {
    FLAG_WRITE = 1,
    FLAG_SWMR = 4,
};

static struct superblock decode(const unsigned char *head, uint64_t offset)
{
    unsigned version = head[VERSION_AT];
    unsigned flags = head[version < 2 ? FLAGS_BEFORE_VERSION_2_AT : FLAGS_AT];
    bool binding = version >= 3;
    flags &= FLAG_WRITE | (binding ? FLAG_SWMR : 0);
    return (struct superblock){.offset = offset,
                               .marked = flags != 0,
                               .swmr = flags == (FLAG_WRITE | FLAG_SWMR),
                               .mark_is_binding = binding};
}

int superblock_probe(const struct disk_file *disk, struct superblock *superblock)
{
    for (uint64_t at = 0; at < disk->size; at = next_signature_offset(at)) {
        unsigned char head[FLAGS_BEFORE_VERSION_2_AT + 1] = {0};
        ssize_t n = disk_file_read(disk, head, sizeof head, at);
        if (n < 0)
            return (int)n;
        if (memcmp(head, HDF5_SIGNATURE, strlen(HDF5_SIGNATURE)) == 0) {
            *superblock = decode(head, at);
            return H5C_OK;
        }
    }
    return failure(H5C_ERR_NOT_HDF5, disk->size ? "it has no HDF5 signature" : "it is empty");
}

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
    vector_clear(&list.locks);
    for (int scan = 0; list.stream && scan < LONG_LIST_SCANS; scan++) {
        fflush(list.stream); /* rewind alone might keep the buffered text */
        rewind(list.stream);
        char line[LINE_BYTES];
        struct write_lock lock;
        while (fgets(line, sizeof line, list.stream))
            if (parse_write_lock(line, &lock))
                vector_push(&list.locks, lock);
        if (ftell(list.stream) < (long)(LIST_PIECE_BYTES - LINE_BYTES))
            break;
    }
    list.read_at = list.locks.failed ? 0 : now;
}

void writers_init(void)
{
    struct stat pid_namespace;
    static char piece[LIST_PIECE_BYTES];
    if ((list.stream = fopen("/proc/locks", "re")))
        setvbuf(list.stream, piece, _IOFBF, sizeof piece);
    list.is_complete = list.stream && stat("/proc/self/ns/pid", &pid_namespace) == 0 &&
                       pid_namespace.st_ino == FIRST_PID_NAMESPACE_INODE;
    signal(SIGIO, SIG_IGN); /* a broken lease sends it */
    read_list();            /* now, while no reader waits for it */
}

/* True if a process has another file with this inode number open, and not this one. */
static bool has_only_same_number(long pid, const struct stamp *stamp)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%ld/fd", pid);
    DIR *folder = opendir(path);
    bool has_file = false, has_same_number = false;
    for (const struct dirent *entry; folder && !has_file && (entry = readdir(folder));) {
        struct statx found;
        if (statx(dirfd(folder), entry->d_name, STAT_CACHED, STATX_INO, &found) ||
            found.stx_ino != stamp->inode)
            continue;
        has_file = makedev(found.stx_dev_major, found.stx_dev_minor) == stamp->device;
        has_same_number = true;
    }
    if (folder)
        closedir(folder);
    return has_same_number && !has_file;
}

static bool is_on_file(const struct write_lock *lock, const struct expected_stamp *expected)
{
    const struct stamp *stamp = &expected->stamp;
    if (lock->inode != stamp->inode)
        return false;
    return lock->device == stamp->device ||
           (expected->traits & FS_HIDES_DEVICE && major(lock->device) == 0 &&
            !has_only_same_number(lock->owner, stamp));
}

static bool is_listed(const struct expected_stamp *expected, bool any_kind)
{
    for (size_t i = 0; i < list.locks.count; i++)
        if ((any_kind || list.locks.items[i].is_flock) &&
            is_on_file(&list.locks.items[i], expected))
            return true;
    return false;
}

/* Tests for an fcntl lock. NFS turns flock into one, so this sees writers on other hosts too. */
static bool has_range_lock(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/*
 * Whether a writer holds a lock that it took before the file's last change. A writer that has
 * locked the file and not yet written does not matter, since the file is still whole. libhdf5 heeds
 * only flock, so other kinds count only if the file `is_marked`.
 */
static bool has_write_lock(int fd, const struct expected_stamp *expected, bool is_marked)
{
    if (expected->traits & FS_IMAGE)
        return false;
    /* A remote writer's data can reach the server before its mark does. */
    bool may_lack_mark =
        expected->traits & FS_SERVER_LOCKS && stamp_apparent_age(&expected->stamp) < WRITEBACK_TIME;
    if ((is_marked || may_lack_mark) && has_range_lock(fd))
        return true;
    /* A shared flock excludes a writer's, and has_range_lock has seen the other kinds. */
    if (expected->traits & FS_READER_LOCKED)
        return false;
    /* Such a reader's libhdf5 would read on, and no other reader gets answers about a live file. */
    if (expected->traits & FS_IGNORES_LOCKS && !is_marked &&
        stamp_trust(&expected->stamp, expected->traits, expected->age) != TRUST_SETTLED)
        return false;
    bool list_is_newer = list.read_at && monotonic_ns() - list.read_at <
                                             expected->age - stamp_tick(&expected->stamp);
    if (list_is_newer && !is_listed(expected, is_marked))
        return false;
    read_list();
    return is_listed(expected, is_marked);
}

/*
 * A read lease is refused while the file is open for writing. Unlike a lock, it makes a writer that
 * arrives in this microsecond wait rather than fail. The lease is taken through our own open of the
 * file, so that it ends with this process. Returns an errno, since only the file's owner may ask.
 */
static int try_read_lease(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int own = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int error = own < 0 ? EACCES : fcntl(own, F_SETLEASE, F_RDLCK) ? errno : 0;
    fd_close(&own);
    return error;
}

/* Marking a file writes to it, so a writer that still runs here has left an mtime since boot. */
static bool predates_boot(const struct stamp *stamp)
{
    int64_t age = (int64_t)((uint64_t)clock_ns(CLOCK_REALTIME) - stamp->mtime);
    return age > clock_ns(CLOCK_BOOTTIME) + MOST_CLOCK_SKEW;
}

/* Judges a mark that libhdf5 would ignore, when no lock shows. A crashed writer leaves one too. */
static int check_unlocked_mark(int fd, const struct expected_stamp *expected)
{
    if (expected->age < STAMP_SETTLE_TIME)
        return failure(STATUS_MARKED_OPEN,
                       "it is marked as open for writing, and has just changed");
    if (list.is_complete || expected->traits & FS_SERVER_LOCKS || predates_boot(&expected->stamp))
        return H5C_OK;
    int error = try_read_lease(fd);
    if (!error)
        return H5C_OK;
    if (error == EAGAIN)
        return failure(H5C_ERR_BUSY, "a writer has the file open");
    return failure(STATUS_MAYBE_BUSY,
                   "it is marked as open for writing, and a writer outside the daemon's PID "
                   "namespace may have it; if none does, h5clear -s removes the mark");
}

int writers_check(const struct superblock *superblock, int fd,
                  const struct expected_stamp *expected)
{
    if (superblock->swmr)
        return H5C_OK;
    if (has_write_lock(fd, expected, superblock->marked))
        return failure(H5C_ERR_BUSY, "it is locked for writing");
    if (superblock->marked && superblock->mark_is_binding)
        return failure(H5C_ERR_BUSY, "it is marked as open for writing; if its writer has crashed, "
                                     "h5clear -s removes the mark");
    bool may_have_writer = superblock->marked && !(expected->traits & FS_IMAGE);
    return may_have_writer ? check_unlocked_mark(fd, expected) : H5C_OK;
}
