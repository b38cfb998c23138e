/*
 * A daemon that lasts as long as this process. A supervisor, in a session of its own, starts it in
 * a new folder, and removes both when its control socket to us closes, as it does even on SIGKILL.
 */
#pragma once

#include <sys/un.h>

#include "client/ctl/base/diagnostics.h"

/* As env and timeout have it: neither the command's status, nor a failure to run it. */
#define EXIT_NO_DAEMON 125

struct run_supervisor {
    pid_t pid;
    int control;
    struct sockaddr_un address;
};

/* Returns 0 once the daemon answers, or else an exit status, having reported the failure. */
int supervisor_start(struct run_supervisor *supervisor, char *const *options, size_t n_options);
/* Returns once nothing is left. Call it after a failed start too. */
void supervisor_stop(struct run_supervisor *supervisor);

/* For a process that only waits, and should not keep its working folder from being unmounted. */
void leave_folder(void);
