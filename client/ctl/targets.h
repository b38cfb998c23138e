/* The files and folders that `evict` was asked to clear. They need not exist any more. */
#ifndef CTL_TARGETS_H
#define CTL_TARGETS_H

#include "client/ctl/inventory.h"

/* All zeros is an empty set. */
struct targets {
    void *ids, *paths;    /* tsearch trees. The paths are resolved */
    void *folder_devices; /* one of file_id, with no inodes */
};

/* Returns 0 or an errno. It adds a path that has gone too, and returns ENOENT. */
int targets_add_path(struct targets *targets, const char *path);
void targets_add_id(struct targets *targets, struct file_id id);
void targets_deinit(struct targets *targets);

/* Whether it is one of them, or lies under one. The path is as /proc gives it. */
bool targets_cover(const struct targets *targets, struct file_id id, const char *path);
/* Whether a file that once had this path may now have one under a target folder. */
bool targets_may_cover(const struct targets *targets, struct file_id id, const char *path);

#endif
