/* The h5cached beside this program, on a socket of its own. */
#pragma once

#include "proto/util/base.h"

struct daemon {
    pid_t pid;
    char *folder, *socket;
};

/* Returns once it answers. `option` may be NULL. */
void daemon_start(struct daemon *daemon, const char *option, const char *log_path);
void daemon_stop(struct daemon *daemon);

/* The sum of its own peak and its workers'. Pages that they share count for each. */
uint64_t daemon_peak_memory(const struct daemon *daemon);
