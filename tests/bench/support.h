/* Processes and memory for the benchmark. Everything here exits on failure. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include "proto/base.h"

char *must_format(const char *format, ...) PRINTF_LIKE(1);
/* Zeros, shared with the children that follow. They last until the program ends. */
void *must_share(size_t size);

/* A fork whose child does not outlive its parent. */
pid_t child_start(void);
void child_await(pid_t pid);

struct daemon {
    pid_t pid;
    char *folder, *socket;
};

/* Runs the h5cached beside this program, with its defaults, and returns once it answers. */
void daemon_start(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);

#endif
