/* Answers the kernel as an NFS server would. Access, flush, lseek and locks stay in the kernel. */
#pragma once

#include <fuse_lowlevel.h>

/* Their user data is the address of the pointer to the session. */
extern const struct fuse_lowlevel_ops mirror_operations;
