#include "client/src/file/filesystem.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "client/src/base/lock.h"
#include "client/src/file/descriptor.h"

#define REMEMBERED_MOUNTS 32
#define MOST_FOLDERS_ABOVE 16
/* Where each writer stamps by its own clock, those may disagree by this much. */
#define MOST_DISAGREEMENT (2 * 86400 * SECOND)
#define FUSE_MAGIC 0x65735546
#define FUSE_PREFIX " - fuse."

/*
 * An unknown kind has no traits, which is the safe default: its stamps come from any machine's
 * clock, each check is forced, and the daemon keeps no descriptor on it.
 */
static const struct filesystem_kind {
    const char *name; /* for FUSE, the subtype */
    uint32_t magic;
    unsigned traits;
} kinds[] = {
    {"ext4", 0xEF53, FS_OWN_CLOCK},
    {"xfs", 0x58465342, FS_OWN_CLOCK},
    {"f2fs", 0xF2F52010, FS_OWN_CLOCK},
    {"zfs", 0x2FC12FC1, FS_OWN_CLOCK},
    {"tmpfs", 0x01021994, FS_OWN_CLOCK},
    {"ramfs", 0x858458F6, FS_OWN_CLOCK},
    {"btrfs", 0x9123683E, FS_OWN_CLOCK | FS_HIDES_DEVICE},
    {"bcachefs", 0xCA451A4E, FS_OWN_CLOCK | FS_HIDES_DEVICE},
    {"overlay", 0x794C7630, FS_OWN_CLOCK | FS_HIDES_DEVICE | FS_OVERLAY},
    {"squashfs", 0x73717368, FS_IMAGE},
    {"erofs", 0xE0F5E1E2, FS_IMAGE},
    {"iso9660", 0x9660, FS_IMAGE},
    {"cramfs", 0x28CD3D45, FS_IMAGE},
    {"romfs", 0x7275, FS_IMAGE},
    {"vfat", 0x4D44, FS_MADE_UP_STAMPS},
    {"exfat", 0x2011BAB0, FS_MADE_UP_STAMPS},
    {"nfs", 0x6969, FS_REMOTE | FS_SERVER_LOCKS},
    {"cifs", 0xFF534D42, FS_REMOTE | FS_SERVER_LOCKS},
    {"smb3", 0xFE534D42, FS_REMOTE | FS_SERVER_LOCKS},
    {"lustre", 0x0BD00BD0, FS_SERVER_LOCKS},
    {"ceph", 0x00C36400, FS_COHERENT},
    {"gpfs", 0x47504653, 0},
    {"beegfs", 0x19830326, 0},
    {"9p", 0x01021997, FS_REMOTE},
    {"afs", 0x6B414653, FS_REMOTE},
    {"openafs", 0x5346414F, FS_REMOTE},
    {"", FUSE_MAGIC, FS_REMOTE},
    {"squashfuse", FUSE_MAGIC, FS_IMAGE},
    {"squashfuse_ll", FUSE_MAGIC, FS_IMAGE},
    {"erofsfuse", FUSE_MAGIC, FS_IMAGE},
    /* These report the mtime, which anybody can set, as the ctime. */
    {"sshfs", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS},
    {"rclone", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS},
    {"s3fs", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS},
    {"gcsfuse", FUSE_MAGIC, FS_REMOTE | FS_MADE_UP_STAMPS},
};

struct mount {
    uint64_t id, device;
    const struct filesystem_kind *kind; /* NULL for a free place */
    uint64_t volume;
    bool is_removable;
    /* Its clock had passed `latest_ctime` by `seen_at`, on the monotonic clock. */
    int64_t latest_ctime, seen_at;
};

static const struct filesystem_kind other_kind = {"", 0, 0};
static struct mount mounts[REMEMBERED_MOUNTS]; /* under the library's lock */

static struct mount *mount_of(const struct file_status *status)
{
    return &mounts[(status->mount ? status->mount : status->stamp.device) % REMEMBERED_MOUNTS];
}

static bool is_mount_of(const struct mount *mount, const struct file_status *status)
{
    return mount->kind && mount->id == status->mount &&
           (mount->id || mount->device == status->stamp.device);
}

/* A line is like "41 30 0:52 / /mnt rw,nosuid - fuse.sshfs host:/ rw". */
static void find_fuse_subtype(uint64_t device, char *name, size_t size)
{
    char numbers[32], *line = NULL;
    snprintf(numbers, sizeof numbers, " %u:%u /", major(device), minor(device));
    FILE *table = fopen("/proc/self/mountinfo", "re");
    for (size_t room = 0; table && getline(&line, &room, table) > 0;) {
        const char *type = strstr(line, numbers) ? strstr(line, FUSE_PREFIX) : NULL;
        if (type) {
            type += strlen(FUSE_PREFIX);
            snprintf(name, size, "%.*s", (int)strcspn(type, " "), type);
            break;
        }
    }
    free(line);
    if (table)
        fclose(table);
}

/* Disks on USB claim to be fixed, so their place among the devices has to tell. */
static bool device_is_removable(uint64_t device)
{
    char link[64], place[PATH_MAX] = "";
    snprintf(link, sizeof link, "/sys/dev/block/%u:%u", major(device), minor(device));
    return major(device) != 0 && readlink(link, place, sizeof place - 1) > 0 &&
           (strstr(place, "/usb") || strstr(place, "/mmc") || strstr(place, "/block/loop"));
}

/* NULL if the kernel does not say. */
static const struct filesystem_kind *find_kind(int fd, uint64_t device, uint64_t *volume)
{
    struct statfs found;
    if (fstatfs(fd, &found))
        return NULL;
    char subtype[32] = "";
    if ((uint32_t)found.f_type == FUSE_MAGIC)
        find_fuse_subtype(device, subtype, sizeof subtype);
    const struct filesystem_kind *best = &other_kind;
    for (const struct filesystem_kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++)
        if (kind->magic == (uint32_t)found.f_type &&
            (best == &other_kind || strcmp(kind->name, subtype) == 0))
            best = kind;
    /* Most make it of their UUID. On a file server it may differ between hosts, like the device. */
    memcpy(volume, &found.f_fsid, sizeof *volume);
    if (!(best->traits & FS_OWN_CLOCK))
        *volume = 0;
    else if (!*volume)
        *volume = device;
    return best;
}

unsigned filesystem_traits(int fd, const struct file_status *status, uint64_t *volume)
{
    const struct stamp *stamp = &status->stamp;
    struct mount *mount = mount_of(status);
    bool is_unmistakable = status->mount || descriptors_hold_device(stamp->device);
    library_lock();
    const struct filesystem_kind *kind =
        is_unmistakable && is_mount_of(mount, status) ? mount->kind : NULL;
    *volume = mount->volume;
    bool is_removable = mount->is_removable;
    library_unlock();
    if (!kind) {
        kind = find_kind(fd, stamp->device, volume);
        if (!kind)
            return FS_REMOTE | FS_MADE_UP_STAMPS;
        is_removable = kind->traits & FS_OWN_CLOCK && device_is_removable(stamp->device);
        library_lock();
        if (!is_mount_of(mount, status) || mount->kind != kind)
            *mount = (struct mount){.id = status->mount, .device = stamp->device, .kind = kind};
        mount->volume = *volume;
        mount->is_removable = is_removable;
        library_unlock();
    }
    bool looks_made_up = kind->magic == FUSE_MAGIC && kind->traits & FS_REMOTE &&
                         stamp->ctime == stamp->mtime && stamp_is_coarse(stamp);
    return kind->traits | (looks_made_up ? FS_MADE_UP_STAMPS : 0) |
           (is_removable ? FS_REMOVABLE : 0);
}

/* Takes note of a stamp of the file's own file system, and returns the file's age by that clock. */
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

int64_t filesystem_vouch(const char *path, const struct file_status *status, unsigned traits)
{
    const struct stamp *stamp = &status->stamp;
    /* A server stamps by one clock. Whole seconds suggest Lustre behind it, where writers do. */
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
