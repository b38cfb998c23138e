/* The files that `warm` was asked for, and the threads that work through them. */
#pragma once

#include "client/ctl/base/diagnostics.h"

struct warm_item {
    char *path;
    bool was_named; /* named by the user, not found in a folder */
    bool was_tried;
    uint64_t n_datasets;
    int status;  /* the first failure; the rest of the file is still learnt */
    char *error; /* its message */
};

typedef VECTOR(struct warm_item) warm_queue;

/* Adds a file, or the files under a folder. What cannot be searched is added as a failure. */
void warm_queue_add(warm_queue *queue, const char *path);
/* Warms the files and shows progress. If the daemon is lost, the rest stay untried. */
void warm_queue_run(warm_queue *queue, h5c_client *client, size_t n_threads);
void warm_queue_deinit(warm_queue *queue);
