/* The files that `warm` was asked for, and the threads that work through them. */
#ifndef CTL_WARM_QUEUE_H
#define CTL_WARM_QUEUE_H

#include "client/ctl/warm.h"

struct warm_item {
    char *path;
    bool was_named; /* and not just found in a folder */
    bool was_tried;
    struct warming result;
};

/* All zeros is an empty queue. */
struct warm_queue {
    struct warm_item *items;
    size_t count, capacity;
};

/* Adds a file, or the files under a folder. What cannot be searched is added as a failure. */
void warm_queue_add(struct warm_queue *queue, const char *path);
/* Shows its progress. It leaves the rest untried if the daemon is lost. */
void warm_queue_run(struct warm_queue *queue, h5c_client *client, size_t n_threads);
void warm_queue_deinit(struct warm_queue *queue);

#endif
