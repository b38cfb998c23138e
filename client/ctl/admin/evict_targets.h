/* The files and folders that `evict` was asked to clear. They need not exist any more. */
#pragma once

#include "client/ctl/admin/daemon_lists.h"

/* All zeros is an empty set. */
struct evict_targets {
    json_t *ids, *paths, *folder_devices; /* sets. The paths are resolved */
};

/* Returns 0 or an errno. A path that no longer exists is added too, with ENOENT. */
int targets_add_path(struct evict_targets *targets, const char *path);
void targets_add_id(struct evict_targets *targets, struct file_id id);
void targets_deinit(struct evict_targets *targets);

/* Whether the file is a target, or lies under one. `path` is as /proc gives it. */
bool targets_cover(const struct evict_targets *targets, struct file_id id, const char *path);
/* Whether a file that once had this path may have been moved or linked under a target folder. */
bool targets_may_cover(const struct evict_targets *targets, struct file_id id, const char *path);

/*
 * Readers keep descriptors and mappings of their own, which the daemon cannot take from them.
 * Returns an array of the clients that have a target open or mapped, each with its `files`. `files`
 * is null for a client whose folder in /proc cannot be read.
 */
json_t *holders_find(const known_clients *clients, const struct evict_targets *targets);
