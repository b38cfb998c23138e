#include "client/src/file/volume.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "proto/util/table.h"

/* Never 0. */
static uint64_t combine(uint64_t first, uint64_t second)
{
    uint64_t parts[] = {htole64(first), htole64(second)};
    return hash_bytes(parts, sizeof parts) | 1;
}

/* An address is like "server:/export" or "//server/share". Other sources may be mere labels. */
static bool is_address(const char *source)
{
    return strstr(source, ":/") || strncmp(source, "//", 2) == 0;
}

/* A number that no later mount with this device gets, or 0. */
static uint64_t mount_serial(const struct file_status *status)
{
    /* A FUSE mount has a folder in sysfs on any kernel, with one inode number in all namespaces. */
    char path[48];
    uint64_t device = status->stamp.device;
    snprintf(path, sizeof path, "/sys/class/bdi/%u:%u", major(device), minor(device));
    struct stat folder;
    return major(device) == 0 && stat(path, &folder) == 0 ? folder.st_ino : status->mount;
}

static uint64_t volume_while_mounted(const struct mount_entry *entry,
                                     const struct file_status *status)
{
    uint64_t boot = boot_identity(), serial = mount_serial(status);
    if (!boot)
        return 0;
    uint64_t description = combine(hash_text(entry->source), hash_text(entry->options));
    return combine(combine(boot, status->stamp.device), serial ? serial : description);
}

uint64_t volume_of_mount(enum naming naming, const struct mount_entry *entry, uint64_t id,
                         const struct file_status *status)
{
    if (naming == NAMED_BY_ID)
        return id ? id : status->stamp.device;
    /* Hash the id: older stores have records of other subvolumes under the bare id. */
    if (naming == NAMED_BY_SUBVOLUME)
        return combine(id, 0);
    uint64_t source = hash_text(entry->source);
    /* The first option is "ro" or "rw", in which hosts may differ. */
    if (naming == NAMED_BY_OPTIONS && *entry->source)
        return combine(source, hash_text(strchrnul(entry->options, ',')));
    /* Leave the id out for an address, since Lustre makes it from this host's device number. */
    if (naming != NAMED_BY_MOUNT && is_address(entry->source))
        return combine(source, 0);
    if (naming != NAMED_BY_MOUNT && *entry->source && id)
        return combine(source, id);
    return volume_while_mounted(entry, status);
}

uint64_t volume_of_file(enum naming naming, uint64_t of_mount, int fd)
{
    if (naming != NAMED_BY_SUBVOLUME && naming != NAMED_BY_SERVER)
        return of_mount;
    union {
        struct file_handle head;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } handle = {.room = {0}};
    handle.head.handle_bytes = MAX_HANDLE_SZ;
    int mount;
    if (name_to_handle_at(fd, "", &handle.head, &mount, AT_EMPTY_PATH))
        return of_mount;
    /* Hosts may spell one server's name in different ways, but they all get the same handle. */
    return combine(naming == NAMED_BY_SERVER ? 0 : of_mount,
                   hash_bytes(handle.head.f_handle, handle.head.handle_bytes));
}
