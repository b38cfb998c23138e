/*
 * A daemon that lasts as long as this process. A keeper process, in a session of its own, starts it
 * in a new folder, and removes both when its line to us closes, as it does even on SIGKILL.
 */
#ifndef CTL_KEEPER_H
#define CTL_KEEPER_H

#include <sys/un.h>

#include "proto/util/base.h"

/* As env and timeout have it: neither the command's status, nor a failure to run it. */
#define EXIT_NO_DAEMON 125

struct keeper {
    pid_t pid;
    int line;
    struct sockaddr_un address;
};

/* Returns 0 once the daemon answers, or else an exit status, having reported the failure. */
int keeper_start(struct keeper *keeper, char *const *options, size_t n_options);
/* Returns once nothing is left. Call it after a failed start too. */
void keeper_stop(struct keeper *keeper);

/* For a process that only waits, and should not keep its working folder from being unmounted. */
void leave_folder(void);

#endif
