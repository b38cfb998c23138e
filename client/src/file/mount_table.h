/* What the kernel's table of mounts says about the mount of an open file. */
#pragma once

#include "proto/util/base.h"

/* The texts are empty if the table cannot be read. */
struct mount_entry {
    const char *type;    /* such as "nfs4" or "fuse.sshfs" */
    const char *source;  /* such as "server:/export" */
    const char *options; /* of the file system, and not of this one mount */
    char *line;
};

void mount_entry_init(struct mount_entry *entry, int fd);
void mount_entry_deinit(struct mount_entry *entry);
/* A hash of the kernel's name for this boot, or 0. */
uint64_t boot_identity(void);
