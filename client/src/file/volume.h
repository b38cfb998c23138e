/*
 * A volume is a number for the space in which a file's inode number is unique. In fingerprints it
 * replaces the device, whose number differs between hosts and passes from one mount to the next.
 * Two volumes for one space cost only misses, so a file system that has no name of its own gets one
 * for each mount.
 */
#pragma once

#include "client/src/file/mount_table.h"
#include "proto/model/stamp.h"

/* What tells the file systems of one kind apart. */
enum naming {
    NAMED_BY_SOURCE,    /* its source, if that is an address or has an id; else the mount */
    NAMED_BY_MOUNT,     /* nothing that outlasts the mount */
    NAMED_BY_ID,        /* f_fsid */
    NAMED_BY_SUBVOLUME, /* f_fsid and each file's handle, as a mount has many subvolumes */
    NAMED_BY_SERVER,    /* each file's handle, which the server makes; else the source */
    NAMED_BY_OPTIONS,   /* its source and its options, whatever the source is like */
};

/* The volume of a mount and device, or 0 if there is no telling. `id` is f_fsid. */
uint64_t volume_of_mount(enum naming naming, const struct mount_entry *entry, uint64_t id,
                         const struct file_status *status);
/* The volume of one file, given that of its mount. */
uint64_t volume_of_file(enum naming naming, uint64_t of_mount, int fd);
