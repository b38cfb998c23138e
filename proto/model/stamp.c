#include "proto/model/stamp.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/sysmacros.h>

/* STATX_MNT_ID_UNIQUE, from Linux 6.8, whose headers the build may not have. */
#define UNIQUE_MOUNT_ID 0x4000U
#define MOUNT_ID_OFFSET (offsetof(struct statx, stx_dev_minor) + sizeof(uint32_t))

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

static int stat_at(int fd, const char *path, int flags, struct file_status *status)
{
    const unsigned wanted = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_UID | STATX_GID |
                            STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME | UNIQUE_MOUNT_ID;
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
    status->mount = 0;
    if (found.stx_mask & UNIQUE_MOUNT_ID)
        memcpy(&status->mount, (char *)&found + MOUNT_ID_OFFSET, sizeof status->mount);
    status->mode = found.stx_mode;
    status->n_links = found.stx_nlink;
    status->owner = found.stx_uid;
    status->group = found.stx_gid;
    return 0;
}

int stat_path(const char *path, enum stat_freshness freshness, struct file_status *status)
{
    return stat_at(AT_FDCWD, path, (int)freshness, status);
}

int stat_fd(int fd, enum stat_freshness freshness, struct file_status *status)
{
    return stat_at(fd, "", AT_EMPTY_PATH | (int)freshness, status);
}

bool fd_is_of_deleted_file(int fd)
{
    struct file_status status = {0};
    return stat_fd(fd, STAT_CACHED, &status) == 0 && status.n_links == 0;
}

void await_running_write(int fd)
{
    /* SEEK_DATA waits for the inode's lock, which a write holds. Past the end, it seeks nowhere. */
    (void)lseek(fd, INT64_MAX, SEEK_DATA);
}

void flush_mapped_writes(int fd, uint64_t offset, uint64_t size)
{
    /* Writeback write-protects a dirty page, so the next store faults and sets the mtime. */
    if (size > 0)
        sync_file_range(fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

int64_t stamp_apparent_age(const struct stamp *stamp)
{
    uint64_t now = (uint64_t)clock_ns(CLOCK_REALTIME);
    int64_t since_change = (int64_t)(now - stamp->ctime);
    int64_t since_write = (int64_t)(now - stamp->mtime);
    /* Some file systems have no real ctime, so use the mtime too unless it is in the future. */
    return since_write > -STAMP_SETTLE_TIME ? MIN(since_change, since_write) : since_change;
}

bool stamp_is_ours(const struct stamp *stamp, unsigned traits)
{
    return traits & FS_OWN_CLOCK && !stamp_is_coarse(stamp) && stamp_apparent_age(stamp) >= 0;
}

enum trust stamp_trust(const struct stamp *stamp, unsigned traits, int64_t age)
{
    if (traits & FS_IMAGE)
        return TRUST_SETTLED;
    if (age < stamp_tick(stamp))
        return TRUST_NONE;
    /* After a tick, any write moves the stamp. Caching too early then only wastes work, so an
     * unreliable clock may decide. */
    bool is_quiet = age >= STAMP_SETTLE_TIME || stamp_apparent_age(stamp) >= STAMP_SETTLE_TIME;
    return is_quiet && !(traits & FS_MADE_UP_STAMPS) ? TRUST_SETTLED : TRUST_LIVE;
}

void stamp_encode(struct buffer *out, const struct stamp *stamp)
{
    uint64_t fields[] = {stamp->device, stamp->inode, stamp->size, stamp->mtime, stamp->ctime};
    encode_uints(out, fields, LENGTH(fields));
}

void expected_stamp_encode_rest(struct buffer *out, const struct expected_stamp *expected)
{
    encode_array(out, 5);
    encode_uint(out, expected->stamp.mount);
    encode_uint(out, expected->traits);
    encode_uint(out, (uint64_t)MAX(expected->age, 0));
    encode_bool(out, false); /* reserved */
    encode_uint(out, expected->fingerprint);
}

void stamp_decode(struct cursor *in, struct stamp *stamp)
{
    uint64_t fields[5] = {0};
    cursor_require(in, decode_uints(in, fields, LENGTH(fields)) == LENGTH(fields));
    *stamp = (struct stamp){fields[0], fields[1], fields[2], fields[3], fields[4], 0};
}

void expected_stamp_decode_rest(struct cursor *in, struct expected_stamp *expected)
{
    expected->fingerprint = 0;
    if (!in->left) {
        const struct stamp *stamp = &expected->stamp;
        expected->traits = FS_OWN_CLOCK | (major(stamp->device) == 0 ? FS_HIDES_DEVICE : 0);
        expected->age = stamp_is_ours(stamp, expected->traits) ? stamp_apparent_age(stamp) : 0;
        return;
    }
    struct cursor rest = decode_array(in);
    expected->stamp.mount = decode_uint(&rest, UINT64_MAX);
    expected->traits = (unsigned)decode_uint(&rest, UINT32_MAX) & FS_ALL_TRAITS;
    expected->age = (int64_t)decode_uint(&rest, INT64_MAX);
    if (rest.left)
        decode_bool(&rest);
    expected->fingerprint = rest.left ? decode_uint(&rest, UINT64_MAX) : 0;
}
