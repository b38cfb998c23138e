/*
 * Starting worker processes, and asking the kernel about processes.
 *
 * Workers are started from a thread with a descriptor table of its own. A child of the event loop
 * would inherit the readers' descriptors, and closing one of those can block for ever on a stuck
 * file system, which is just when a new worker is needed.
 */
#pragma once

#include <sys/resource.h>

#include "server/jobs/job.h"

struct process {
    pid_t pid;
    struct progress *progress;            /* of a worker */
    int statm;                            /* opened early, since /proc may hide a confined worker */
    uint64_t private_bytes, shared_bytes; /* resident, by the latest measure or report */
    int64_t pss_excess; /* PSS minus private bytes, when the PSS was last measured */
    int64_t pss_measured_at;
};

/* To be called before the daemon holds any data file. */
bool process_start_spawner(bool confine_workers);
/* Returns the daemon's end of the worker's socket, or a negative errno. */
int process_spawn(struct process *process, int known_files);
/* Describes the daemon's own process. False, and logged, if its memory cannot be measured. */
bool process_init_self(struct process *process);
void process_deinit(struct process *process);

/* Updates `private_bytes` and `shared_bytes`. */
void process_measure(struct process *process);
/* The proportional set size. Measuring takes some milliseconds for each GiB. */
uint64_t process_pss(struct process *process, bool may_measure);
/* Nanoseconds of CPU time so far, or 0 if the process is gone. */
int64_t process_cpu_time(pid_t pid);
/* Whether a worker that has ended used up the RLIMIT_CPU that it inherited from the daemon. */
bool process_reached_cpu_limit(const struct rusage *usage);
