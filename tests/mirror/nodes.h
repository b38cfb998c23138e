/* The source's files that the kernel knows. Like an NFS handle, a node outlasts a rename. */
#pragma once

#include <fuse_lowlevel.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Takes over `fd`, an O_PATH descriptor, and adds a lookup. The first node is the root. 0 if out of
 * memory. */
fuse_ino_t node_remember(int fd, const struct stat *status);
void node_forget(fuse_ino_t id, uint64_t lookups);
int node_descriptor(fuse_ino_t id);
/* Whether the file has changed since the last such call, or its first lookup. */
bool node_has_changed(fuse_ino_t id, const struct stat *status);
