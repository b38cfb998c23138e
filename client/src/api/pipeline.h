/*
 * The one path of every read: resolve, plan, fetch, verify. It works on a window of files, each
 * with any number of requests, and a single read is a window of one file with one request.
 *
 * Each file is opened and verified once for each attempt, and all that the window lacks is asked
 * for together. A file that has changed goes round again by itself; the others are finished.
 */
#pragma once

#include "client/src/api/request.h"

#define QUERIES_PER_ROUND 4096

/* A request, during its window. */
struct item {
    struct plan plan;
    struct object *object; /* its dataset or attribute, or the link that leads there */
    int status;
    char *cause;
    enum pace {
        NOTHING_TO_FETCH,
        WITH_OTHERS, /* in the order of the file, on any thread */
        ALONE,       /* it deserves every thread */
        INDIRECT,    /* alone too, and not fitted yet: it leads to other files, or is a raw chunk */
    } pace;
    uint64_t position, first_chunk; /* what the items of a file are ordered by */
    uint64_t offset, size;          /* the first bytes that it will read */
    uint64_t work;                  /* roughly, in nanoseconds */
};

struct window_file {
    const char *path;
    struct item **items;
    size_t n_items;
    struct transaction transaction;
    int status; /* of opening it */
    unsigned n_opens;
    bool is_finished;
};

struct window {
    h5c_client *client;
    struct window_file *files;
    size_t n_files;
    bool leaves_heavy; /* other windows have the other threads, so heavy files stay unfinished */
};

/*
 * Finishes the requests, whose items are zero but for plan_init. Those of a file that stays
 * unfinished are left as they came.
 */
void pipeline_run(struct window *window);

/* The steps that order and fetch a window's planned items. */
void schedule_order(const struct window *window);
void schedule_fetch(const struct window *window);

/* Returns whether it is a success. */
static inline bool item_note(struct item *item, int status)
{
    if (status && !item->status) {
        item->status = status;
        item->cause = cause_copy();
        item->pace = NOTHING_TO_FETCH;
    }
    return !status;
}

/* It is open, and this attempt is at work on it. */
static inline bool is_at_work(const struct window_file *file)
{
    return file->transaction.source.file;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument */
#define FOREACH_FILE(file, window)                                                                 \
    for (struct window_file *file = (window)->files; file < (window)->files + (window)->n_files;   \
         file++)
/* NOLINTEND(bugprone-macro-parentheses) */
