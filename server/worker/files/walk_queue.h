/* The steps that a walk through a file has yet to take, in order. No group is entered twice. */
#pragma once

#include "proto/model/walk_steps.h"
#include "proto/util/number_set.h"
#include "server/worker/hdf5/compat.h"

struct walk_queue {
    struct buffer steps;
    size_t next;               /* an offset in `steps` */
    uint64_t room;             /* how many more links fit; a long name counts as several */
    struct number_set entered; /* the addresses of groups */
    bool expects_group;        /* the last object was a group, and neighbours are mostly alike */
};

/* Leaves an empty queue with no room, which is all zeros. */
void walk_queue_deinit(struct walk_queue *queue);
bool walk_queue_has_steps(const struct walk_queue *queue);
/* False if the queue is empty. The step's name lasts until the queue next grows. */
bool walk_queue_pop(struct walk_queue *queue, struct pending_step *step);
/*
 * Queues the links of an open group whose path is `name`, unless that was done before. Returns what
 * H5Literate does: positive if the queue has run out of room, and negative for a failure.
 */
herr_t walk_queue_enter(struct walk_queue *queue, hid_t group, uint64_t address, const char *name);
