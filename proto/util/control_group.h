/* The kernel's memory controller, in both versions of control groups. */
#pragma once

#include "proto/util/base.h"

#define N_CONTROLLERS 2
#define MOST_LIMITED_GROUPS 4

struct memory_controller {
    const char *mount;
    const char *label; /* what precedes the group's path in /proc/self/cgroup */
    const char *usage, *limits[2];
    const char *page_cache[3]; /* in memory.stat */
};

extern const struct memory_controller memory_controllers[N_CONTROLLERS];

/* Sums the lines of a file that start with these words. With no words, reads its one number. */
bool kernel_figures_sum(int folder, const char *name, const char *const *words, uint64_t *sum);
/* UINT64_MAX if the group has no limit of its own. */
uint64_t control_group_limit(int folder, const struct memory_controller *controller);
/* Opens the folders of this process's groups that limit memory. False if descriptors ran out. */
bool control_groups_open(int folders[MOST_LIMITED_GROUPS], size_t *n);
