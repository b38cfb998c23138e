/* The command line. */
#ifndef SERVER_OPTIONS_H
#define SERVER_OPTIONS_H

#include "proto/base.h"

#define EXIT_USAGE 2

struct options {
    const char *socket; /* NULL: the user's private one */
    uint64_t max_files, memory, workers;
    uint64_t idle_close, job_timeout, idle_exit; /* nanoseconds; 0 is never */
    bool is_private;
};

/* Exits after --help or --version, and with EXIT_USAGE after a mistake. */
void options_parse(struct options *options, int argc, char **argv);

#endif
