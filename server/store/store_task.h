/*
 * One piece of work for the store's thread, for one user: write the new answers, look for wanted
 * keys on disk, and make tables of both. A task owns or has a reference to all that it touches, so
 * the event loop can go on, or exit, while the task is stuck.
 */
#pragma once

#include "server/store/record_table.h"
#include "server/store/store_folder.h"

struct store_report {
    uint64_t n_files, bytes;
    uint64_t written_bytes, dropped_bytes; /* by this daemon so far; dropped for lack of room */
    uint64_t refused_bytes;                /* of answers that found the write queue full */
    int error;                             /* the latest task's first errno, or 0 */
};

/* What the event loop collects for the next task. */
struct store_work {
    bool clears, lists, loads_all;
    struct buffer queue;
    size_t n_evicted_bytes; /* at the queue's start: for the folder, but not for a table */
    record_keys wanted;
};

struct store_task {
    struct store_folder folder;
    struct store_work work;
    uint64_t most_table_bytes;
    uint64_t usable_bytes; /* of the newest files, which are all that tables have room for */
    bool makes_tables;

    /* The task brings these up to date, and frees only the tables that it has made itself. */
    struct table_stack stack;
    uint64_t search_cost; /* since all files were last in tables */
    struct store_report report;

    bool found_emptied; /* somebody else has emptied the folder, so the old tables were left out */
    uint64_t unloaded_bytes; /* of the usable files whose records are in no table */
};

void store_task_run(struct store_task *task);
