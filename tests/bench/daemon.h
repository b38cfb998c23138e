/* The h5cached beside this program, with a socket and a store of its own. */
#pragma once

#include "proto/util/base.h"

struct daemon {
    pid_t pid;
    char *folder, *socket;
    const char *option, *log_path;
};

/* Returns once it answers. `option` may be NULL. */
void daemon_start(struct daemon *daemon, const char *option, const char *log_path);
/* The new one finds the store that the old one leaves. */
void daemon_restart(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);

/* The sum of its own peak and its workers'. Pages that they share count for each. */
uint64_t daemon_peak_memory(const struct daemon *daemon);
