/* The command line, and the file that it may name. */
#pragma once

#include "proto/util/base.h"

#define EXIT_USAGE 2
#define CHUNK_CACHE_BY_MEMORY UINT64_MAX

struct options {
    const char *socket; /* NULL: the user's private one */
    const char *config;
    const char *store;        /* after options_settle: an absolute path, or NULL for none */
    const char *hdf5_version; /* not an option: kept here since it never changes */
    uint64_t max_files, memory, store_size;
    uint64_t chunk_cache; /* bytes beyond `memory`, 0 for none, or CHUNK_CACHE_BY_MEMORY */
    uint64_t workers, first_workers;             /* for each user: at most, and with no load */
    uint64_t local_workers;                      /* at most, for work that waits for no server */
    uint64_t idle_close, job_timeout, idle_exit; /* nanoseconds; 0 is never */
    bool is_private, is_shared;
    bool store_is_named; /* the user named the store, so it may keep names and values */
};

/* Exits after --help or --version, and with EXIT_USAGE for a bad option. */
void options_parse(struct options *options, int argc, char **argv);
/* Fills in the defaults that depend on the process, such as its CPUs. Exits for a bad value. */
void options_settle(struct options *options);
