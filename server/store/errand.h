/*
 * One trip of the store's thread, for one user: it writes the new answers, reads the files that are
 * new to the daemon, and makes tables of both. An errand owns or has a reference to all that it
 * touches, so the event loop can go on, or exit, while it is stuck.
 */
#pragma once

#include <limits.h>

#include "server/store/record_table.h"
#include "server/store/store_folder.h"

/* How the folder looked at the end of an errand. */
struct store_report {
    uint64_t n_files, bytes;
    int error; /* the first errno, or 0 */
};

struct errand {
    char root[PATH_MAX]; /* empty: there is no folder */
    uid_t uid;
    uint64_t most_folder_bytes;
    uint64_t room, most_table_bytes; /* for all of the user's tables, and for one */
    bool is_named;                   /* by the user, so it keeps names and values too */
    bool clears, scans, makes_tables;
    struct buffer journal;
    size_t n_evicted_bytes; /* at the journal's start: for the folder, but not for a table */

    /* These two are brought up to date. The errand frees only tables that it has made. */
    struct table_stack stack;
    store_files seen; /* whose records need not be read again */

    bool found_emptied; /* by somebody else, so the old tables were left out */
    struct store_report report;
};

void errand_run(struct errand *errand);
