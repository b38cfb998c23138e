#include "proto/stamp.h"

#include <errno.h>
#include <sys/sysmacros.h>

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

static int stat_at(int fd, const char *path, int flags, struct file_status *status)
{
    const unsigned wanted =
        STATX_TYPE | STATX_NLINK | STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME;
    struct statx found;
    if (TEMP_FAILURE_RETRY(statx(fd, path, flags, wanted, &found)))
        return -errno;
    status->stamp = (struct stamp){
        .device = makedev(found.stx_dev_major, found.stx_dev_minor),
        .inode = found.stx_ino,
        .size = found.stx_size,
        .mtime = nanoseconds(found.stx_mtime),
        .ctime = nanoseconds(found.stx_ctime),
    };
    status->mode = found.stx_mode;
    status->deleted = found.stx_nlink == 0;
    return 0;
}

int stat_path(const char *path, struct file_status *status)
{
    return stat_at(AT_FDCWD, path, STAT_FRESH, status);
}

int stat_fd(int fd, enum stat_freshness freshness, struct file_status *status)
{
    return stat_at(fd, "", AT_EMPTY_PATH | (int)freshness, status);
}

void await_running_write(int fd)
{
    /* SEEK_DATA takes the inode's lock, which a write holds. Past the end it moves nothing. */
    (void)lseek(fd, INT64_MAX, SEEK_DATA);
}

int64_t stamp_age(const struct stamp *stamp, int64_t now)
{
    int64_t since_change = (int64_t)((uint64_t)now - stamp->ctime);
    int64_t since_write = (int64_t)((uint64_t)now - stamp->mtime);
    /* Some file systems keep no real ctime. But anybody can set an mtime far in the future. */
    return since_write > -STAMP_SETTLE_TIME ? MIN(since_change, since_write) : since_change;
}

void stamp_write(struct writer *writer, const struct stamp *stamp)
{
    uint64_t fields[] = {stamp->device, stamp->inode, stamp->size, stamp->mtime, stamp->ctime};
    write_uints(writer, fields, LENGTH(fields));
}

void stamp_read(struct reader *reader, struct stamp *stamp)
{
    uint64_t fields[5] = {0};
    reader_require(reader, read_uints(reader, fields, LENGTH(fields)) == LENGTH(fields));
    *stamp = (struct stamp){fields[0], fields[1], fields[2], fields[3], fields[4]};
}
