/* The daemon of `h5cctl run`. A supervisor process, in a session of its own, starts the daemon in a
 * new folder. It removes both when its control socket to h5cctl closes, even after a SIGKILL. */
#pragma once

#include <sys/un.h>

#include "client/ctl/base/diagnostics.h"

/* The status that env and timeout use for a failure of their own. */
#define EXIT_NO_DAEMON 125

struct run_supervisor {
    pid_t pid;
    int control;
    struct sockaddr_un address;
};

/* Returns 0 once the daemon answers, or else an exit status, having reported the failure. */
int supervisor_start(struct run_supervisor *supervisor, char *const *options, size_t n_options);
/* Returns once the daemon and its folder are gone. Call it after a failed start too. */
void supervisor_stop(struct run_supervisor *supervisor);

/* Changes to "/", so that a process that only waits does not keep a file system busy. */
void leave_folder(void);
