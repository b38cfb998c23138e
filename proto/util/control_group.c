#include "proto/util/control_group.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT_BYTES (8 * KIB)
#define NO_LIMIT_FROM (UINT64_C(1) << 60) /* version 1 shows a huge number for none */

const struct memory_controller memory_controllers[N_CONTROLLERS] = {
    {"/sys/fs/cgroup/memory",
     ":memory:",
     "memory.usage_in_bytes",
     {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
     {"total_inactive_file ", "total_active_file "}},
    {"/sys/fs/cgroup",
     "0::",
     "memory.current",
     {"memory.max", "memory.high"},
     {"inactive_file ", "active_file "}},
};

static bool read_text(int folder, const char *name, char text[TEXT_BYTES])
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, text, TEXT_BYTES - 1);
    fd_close(&fd);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

bool kernel_figures_sum(int folder, const char *name, const char *const *words, uint64_t *sum)
{
    char text[TEXT_BYTES], *rest;
    if (!read_text(folder, name, text))
        return false;
    *sum = strtoull(text, NULL, 10);
    bool is_found = !words && isdigit((unsigned char)*text);
    for (char *line = strtok_r(text, "\n", &rest); words && line;
         line = strtok_r(NULL, "\n", &rest))
        for (const char *const *word = words; *word; word++)
            if (strncmp(line, *word, strlen(*word)) == 0) {
                *sum += strtoull(line + strlen(*word), NULL, 10);
                is_found = true;
            }
    return is_found;
}

uint64_t control_group_limit(int folder, const struct memory_controller *controller)
{
    uint64_t least = UINT64_MAX, limit;
    for (size_t i = 0; i < LENGTH(controller->limits); i++)
        if (kernel_figures_sum(folder, controller->limits[i], NULL, &limit) &&
            limit < NO_LIMIT_FROM)
            least = MIN(least, limit);
    return least;
}

/* A container may have only its own group mounted, so folders that are missing are passed over. */
static void open_ancestors(const struct memory_controller *controller, const char *group,
                           int folders[MOST_LIMITED_GROUPS], size_t *n)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%.*s/", controller->mount, (int)strcspn(group, "\n"), group);
    for (char *end; *n < MOST_LIMITED_GROUPS && errno != EMFILE &&
                    (end = strrchr(path, '/')) >= path + strlen(controller->mount);) {
        *end = '\0';
        bool is_repeated = end[-1] == '/';
        folders[*n] = is_repeated ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folders[*n] >= 0 && control_group_limit(folders[*n], controller) < UINT64_MAX)
            ++*n;
        else
            fd_close(&folders[*n]);
    }
}

bool control_groups_open(int folders[MOST_LIMITED_GROUPS], size_t *n)
{
    char text[TEXT_BYTES];
    *n = 0;
    errno = 0;
    read_text(AT_FDCWD, "/proc/self/cgroup", text);
    for (size_t i = 0; i < N_CONTROLLERS; i++) {
        const char *label = strstr(text, memory_controllers[i].label);
        if (label) {
            open_ancestors(&memory_controllers[i], label + strlen(memory_controllers[i].label),
                           folders, n);
            break;
        }
    }
    bool is_complete = errno != EMFILE;
    while (!is_complete && *n > 0)
        close(folders[--*n]);
    return is_complete;
}
