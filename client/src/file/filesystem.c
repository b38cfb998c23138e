#include "client/src/file/filesystem.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#include "client/src/base/lock.h"
#include "client/src/file/descriptor.h"
#include "client/src/file/volume.h"

#define REMEMBERED_MOUNTS 61
#define MOST_FOLDERS_ABOVE 16
/* Where each writer stamps by its own clock, the clocks may disagree by this much. */
#define MOST_DISAGREEMENT (2 * 86400 * SECOND)
/* No file server is unmounted and another mounted under its device number in less time. */
#define REMOUNT_TIME (10 * MILLISECOND)
#define FUSE_MAGIC 0x65735546
#define FUSE_PREFIX "fuse."

/*
 * An unknown kind has no traits, which is the safe default: its stamps come from any machine's
 * clock, and each check is forced.
 */
static const struct filesystem_kind {
    const char *name; /* for FUSE, the subtype */
    uint32_t magic;
    unsigned traits;
    enum naming naming;
} kinds[] = {
    {"ext4", 0xEF53, FS_OWN_CLOCK, NAMED_BY_ID},
    {"xfs", 0x58465342, FS_OWN_CLOCK, NAMED_BY_ID},
    {"f2fs", 0xF2F52010, FS_OWN_CLOCK, NAMED_BY_ID},
    {"zfs", 0x2FC12FC1, FS_OWN_CLOCK, NAMED_BY_ID},
    {"tmpfs", 0x01021994, FS_OWN_CLOCK, NAMED_BY_ID},
    {"ramfs", 0x858458F6, FS_OWN_CLOCK, NAMED_BY_ID},
    {"btrfs", 0x9123683E, FS_OWN_CLOCK | FS_HIDES_DEVICE, NAMED_BY_SUBVOLUME},
    {"bcachefs", 0xCA451A4E, FS_OWN_CLOCK | FS_HIDES_DEVICE, NAMED_BY_SUBVOLUME},
    {"overlay", 0x794C7630, FS_OWN_CLOCK | FS_HIDES_DEVICE | FS_OVERLAY, NAMED_BY_MOUNT},
    {"squashfs", 0x73717368, FS_IMAGE, NAMED_BY_ID},
    {"erofs", 0xE0F5E1E2, FS_IMAGE, NAMED_BY_ID},
    {"iso9660", 0x9660, FS_IMAGE, NAMED_BY_ID},
    {"cramfs", 0x28CD3D45, FS_IMAGE, NAMED_BY_ID},
    {"romfs", 0x7275, FS_IMAGE, NAMED_BY_ID},
    {"vfat", 0x4D44, FS_MADE_UP_STAMPS, NAMED_BY_ID},
    {"exfat", 0x2011BAB0, FS_MADE_UP_STAMPS, NAMED_BY_ID},
    {"nfs", 0x6969, FS_REMOTE | FS_SERVER_LOCKS, NAMED_BY_SERVER},
    {"cifs", 0xFF534D42, FS_REMOTE | FS_SERVER_LOCKS, NAMED_BY_SOURCE},
    {"smb3", 0xFE534D42, FS_REMOTE | FS_SERVER_LOCKS, NAMED_BY_SOURCE},
    {"lustre", 0x0BD00BD0, FS_SERVER_LOCKS, NAMED_BY_SOURCE},
    {"ceph", 0x00C36400, FS_COHERENT, NAMED_BY_OPTIONS},
    {"gpfs", 0x47504653, 0, NAMED_BY_OPTIONS},
    {"beegfs", 0x19830326, 0, NAMED_BY_OPTIONS},
    {"9p", 0x01021997, FS_REMOTE, NAMED_BY_SOURCE},
    {"afs", 0x6B414653, FS_REMOTE, NAMED_BY_SOURCE},
    {"openafs", 0x5346414F, FS_REMOTE, NAMED_BY_SOURCE},
    {"", FUSE_MAGIC, FS_REMOTE, NAMED_BY_SOURCE},
    {"squashfuse", FUSE_MAGIC, FS_IMAGE, NAMED_BY_ID},
    {"squashfuse_ll", FUSE_MAGIC, FS_IMAGE, NAMED_BY_ID},
    {"erofsfuse", FUSE_MAGIC, FS_IMAGE, NAMED_BY_ID},
    /* The following kinds report the mtime, which anybody can set, as the ctime. */
    {"sshfs", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS, NAMED_BY_SOURCE},
    {"rclone", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS, NAMED_BY_SOURCE},
    {"s3fs", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS, NAMED_BY_SOURCE},
    {"gcsfuse", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS, NAMED_BY_SOURCE},
};

/* One device of one mount. Btrfs subvolumes and the layers of an overlay each have their own. */
struct mount {
    uint64_t id, device;
    const struct filesystem_kind *kind; /* NULL for a free slot */
    uint64_t volume;
    /* The file system's clock had passed `latest_ctime` by `seen_at`, on our monotonic clock. */
    int64_t latest_ctime, seen_at;
    int64_t used_at; /* when a file on it was last identified */
};

static const struct filesystem_kind other_kind = {"", 0, 0, NAMED_BY_SOURCE};
static struct mount mounts[REMEMBERED_MOUNTS]; /* under the library's lock */

static struct mount *mount_of(const struct file_status *status)
{
    return &mounts[(status->mount + 2 * status->stamp.device) % REMEMBERED_MOUNTS];
}

static bool is_mount_of(const struct mount *mount, const struct file_status *status)
{
    return mount->kind && mount->id == status->mount && mount->device == status->stamp.device;
}

static const struct filesystem_kind *kind_named(uint32_t magic, const char *subtype)
{
    const struct filesystem_kind *best = &other_kind;
    for (const struct filesystem_kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++)
        if (kind->magic == magic && (best == &other_kind || strcmp(kind->name, subtype) == 0))
            best = kind;
    return best;
}

/* NULL if the kernel does not say. */
static const struct filesystem_kind *find_kind(int fd, const struct file_status *status,
                                               uint64_t *volume)
{
    struct statfs found;
    if (fstatfs(fd, &found))
        return NULL;
    const struct filesystem_kind *kind = kind_named((uint32_t)found.f_type, "");
    struct mount_entry entry = {"", "", "", NULL};
    /* The table of mounts can be long, and a local file system seldom needs it. */
    if (kind->naming == NAMED_BY_MOUNT
            ? !status->mount
            : kind->naming != NAMED_BY_ID && !(kind->traits & FS_OWN_CLOCK))
        mount_entry_init(&entry, fd);
    if (strncmp(entry.type, FUSE_PREFIX, strlen(FUSE_PREFIX)) == 0)
        kind = kind_named((uint32_t)found.f_type, entry.type + strlen(FUSE_PREFIX));
    uint64_t id;
    memcpy(&id, &found.f_fsid, sizeof id);
    *volume = volume_of_mount(kind->naming, &entry, id, status);
    mount_entry_deinit(&entry);
    return kind;
}

unsigned filesystem_traits(int fd, const struct file_status *status, uint64_t *volume)
{
    const struct stamp *stamp = &status->stamp;
    struct mount *mount = mount_of(status);
    bool is_unmistakable = status->mount || descriptors_hold_device(stamp->device);
    int64_t now = status->mount ? 0 : monotonic_ns();
    library_lock();
    const struct filesystem_kind *kind = is_mount_of(mount, status) ? mount->kind : NULL;
    /* Asking again would cost a file server a round trip for each file. */
    if (kind && !is_unmistakable &&
        (filesystem_is_local(kind->traits) || now - mount->used_at > REMOUNT_TIME))
        kind = NULL;
    mount->used_at = now;
    *volume = mount->volume;
    library_unlock();
    if (!kind) {
        kind = find_kind(fd, status, volume);
        if (!kind)
            return FS_REMOTE | FS_MADE_UP_STAMPS;
        library_lock();
        if (!is_mount_of(mount, status) || mount->kind != kind)
            *mount = (struct mount){.id = status->mount, .device = stamp->device, .kind = kind};
        mount->volume = *volume;
        library_unlock();
    }
    *volume = volume_of_file(kind->naming, *volume, fd);
    bool looks_made_up = kind->magic == FUSE_MAGIC && kind->traits & FS_REMOTE &&
                         stamp->ctime == stamp->mtime && stamp_is_coarse(stamp);
    return kind->traits | (looks_made_up ? FS_MADE_UP_STAMPS : 0);
}

/* Notes `other`, a stamp from the same file system, and returns the file's age by that clock. */
static int64_t age_given(const struct file_status *file, const struct stamp *other)
{
    struct mount *mount = mount_of(file), alone = {0};
    int64_t now = monotonic_ns(), ctime = (int64_t)MIN(other->ctime, INT64_MAX / 2);
    library_lock();
    if (!is_mount_of(mount, file))
        mount = &alone;
    if (!mount->seen_at || ctime - now > mount->latest_ctime - mount->seen_at) {
        mount->latest_ctime = ctime;
        mount->seen_at = now;
    }
    int64_t clock = mount->latest_ctime + (now - mount->seen_at);
    library_unlock();
    return clock - (int64_t)MIN(file->stamp.ctime, INT64_MAX / 2);
}

int64_t filesystem_proven_age(const char *path, const struct file_status *status, unsigned traits)
{
    const struct stamp *stamp = &status->stamp;
    /* A server stamps by one clock. Whole seconds suggest Lustre, where writers use theirs. */
    int64_t doubt = traits & FS_REMOTE && !stamp_is_coarse(stamp) ? 0 : MOST_DISAGREEMENT;
    int64_t apparent = stamp_apparent_age(stamp), age = age_given(status, stamp) - doubt;

    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    int length =
        snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    bool may_prove = apparent >= doubt + STAMP_SETTLE_TIME;
    for (int i = 0; may_prove && age < stamp_tick(stamp) && i < MOST_FOLDERS_ABOVE; i++) {
        struct file_status above;
        if (length >= PATH_MAX || stat_path(folder, STAT_CACHED, &above) ||
            above.stamp.device != stamp->device)
            break;
        age = age_given(status, &above.stamp) - doubt;
        length += snprintf(folder + length, sizeof folder - (size_t)length, "/..");
    }
    return MAX(MIN(age, apparent), 0);
}
