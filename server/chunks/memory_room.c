#include "server/chunks/memory_room.h"

#include "proto/model/stamp.h"
#include "proto/util/control_group.h"

uint64_t node_room(void)
{
    uint64_t kib;
    return kernel_figures_sum(AT_FDCWD, "/proc/meminfo", (const char *[]){"MemAvailable:", NULL},
                              &kib)
               ? kib * KIB
               : UINT64_MAX;
}

bool is_control_group(int fd, uint64_t *inode)
{
    struct file_status given, root;
    if (stat_fd(fd, STAT_CACHED, &given) || !S_ISDIR(given.mode))
        return false;
    *inode = given.stamp.inode;
    for (size_t i = 0; i < N_CONTROLLERS; i++)
        if (stat_path(memory_controllers[i].mount, STAT_CACHED, &root) == 0 &&
            root.stamp.device == given.stamp.device)
            return true;
    return false;
}

bool control_group_room(int folder, uint64_t *room)
{
    for (size_t i = 0; i < N_CONTROLLERS; i++) {
        const struct memory_controller *controller = &memory_controllers[i];
        uint64_t used, page_cache = 0;
        if (!kernel_figures_sum(folder, controller->usage, NULL, &used))
            continue;
        kernel_figures_sum(folder, "memory.stat", controller->page_cache, &page_cache);
        uint64_t limit = control_group_limit(folder, controller);
        used -= MIN(used, page_cache); /* the kernel drops that before it kills anybody */
        *room = limit - MIN(limit, used);
        return true;
    }
    return false;
}
