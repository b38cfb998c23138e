/* How much more memory can be used before the kernel kills a process for it. */
#pragma once

#include "proto/util/base.h"

/* Of the whole node. UINT64_MAX if the kernel does not say. */
uint64_t node_room(void);
/* Whether `fd` is a folder of the memory controller. Never waits on a file system. */
bool is_control_group(int fd, uint64_t *inode);
/* Under the limits of that control group. False once it is gone. */
bool control_group_room(int folder, uint64_t *room);
