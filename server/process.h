/* Starting a worker process, and asking the kernel about processes. */
#ifndef SERVER_PROCESS_H
#define SERVER_PROCESS_H

#include <sys/resource.h>

#include "server/jobs/job.h"

struct process {
    pid_t pid;
    struct progress *progress;
    int statm; /* opened early, since /proc may hide a confined worker */
};

/* Returns the daemon's end of the worker's socket, or a negative errno. */
int process_spawn(struct process *process);
void process_deinit(struct process *process);

/* Nanoseconds of CPU time so far, or 0 if the process is gone. */
int64_t process_cpu_time(pid_t pid);
/* Whether a worker that has ended used all the time that it could have inherited from us. */
bool process_reached_cpu_limit(const struct rusage *usage);
/* The proportional set size, or 0. It takes some milliseconds for each GiB. */
uint64_t process_pss(pid_t pid);
uint64_t usable_cpus(void);

#endif
