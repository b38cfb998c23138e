/* Choosing which descriptors a new process keeps. */
#pragma once

#include <spawn.h>

void close_fds_from(int lowest);
/* Points open standard streams at /dev/null. Returns 0 or a negative errno. */
int silence_fds_up_to(int highest);

/* The spawn_ functions return 0 or an errno, as posix_spawn's own functions do. */
int spawn_pass_fd(posix_spawn_file_actions_t *actions, int fd, int as);
/* Misses descriptors that another thread opens before the spawn. */
int spawn_close_fds_from(posix_spawn_file_actions_t *actions, int lowest);
