/*
 * The pipeline of every read: resolve, plan, fetch, verify. It works on a window: a set of files,
 * each with any number of requests. A single read is a window of one file with one request.
 *
 * Each file is opened and verified once per attempt, and the window's questions to the daemon are
 * sent together. A file that has changed gets another attempt; the others are finished.
 */
#pragma once

#include "client/src/api/request.h"

#define QUERIES_PER_ROUND 4096

/* The state of one request while its window runs. */
struct item {
    struct plan plan;
    struct object *object; /* the dataset or attribute, or an external link on the way */
    int status;
    char *cause;
    enum fetch_mode {
        NOTHING_TO_FETCH,
        WITH_OTHERS, /* in the order of the file, on any thread */
        ALONE,       /* large enough to be read alone, with every thread */
        INDIRECT,    /* read alone and fitted late: uses other files, or is a raw chunk */
    } mode;
    uint64_t position, first_chunk; /* what the items of a file are ordered by */
    uint64_t offset, size;          /* the first bytes that the item will read */
    uint64_t work;                  /* roughly, in nanoseconds */
};

struct window_file {
    const char *path;
    struct item **items;
    size_t n_items;
    struct transaction transaction;
    int status; /* the result of opening the file */
    unsigned n_opens;
    bool is_finished;
};

struct window {
    h5c_client *client;
    struct window_file *files;
    size_t n_files;
    bool leaves_heavy; /* leave heavy files unfinished, for a later pass with all threads */
};

/* Finishes the window's requests. Items must be zeroed and then passed to plan_init. The requests
 * of a file that stays unfinished are left unchanged. */
void pipeline_run(struct window *window);

/* The steps that order and fetch a window's planned items. */
void schedule_order(const struct window *window);
void schedule_fetch(const struct window *window);

/* Records the item's first failure. Returns whether `status` is a success. */
static inline bool item_note(struct item *item, int status)
{
    if (status && !item->status) {
        item->status = status;
        item->cause = cause_copy();
        item->mode = NOTHING_TO_FETCH;
    }
    return !status;
}

/* Whether the file is open in the current attempt. */
static inline bool is_in_attempt(const struct window_file *file)
{
    return file->transaction.source.file;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro declares its first argument */
#define FOREACH_FILE(file, window)                                                                 \
    for (struct window_file *file = (window)->files; file < (window)->files + (window)->n_files;   \
         file++)
/* NOLINTEND(bugprone-macro-parentheses) */
