/*
 * The one walker. It takes objects from a queue, breadth first, and for each adds to a catalog the
 * answers that its scope asks for, exactly as if a reader had asked for them one by one. An answer
 * that fails or does not fit is left out, so a walk saves messages and promises nothing.
 */
#pragma once

#include "proto/model/walk_summary.h"
#include "proto/rpc/catalog.h"
#include "server/worker/answers/answering.h"

struct walker {
    struct hdf5_file *file;
    struct walk_queue *queue;
    struct walk_scope scope;
    struct catalog_builder *catalog;
    uint64_t most_bytes;
    bool is_guessing;    /* it passes over large answers, missing names and large groups */
    struct buffer *rest; /* if not NULL, it gets the groups and attributes that are left out */

    uint64_t n_tried, n_bytes; /* of answers, whether they were kept or not */
    uint64_t effort;           /* in units of the time that one layout takes */
    bool has_met_large_group;  /* the last step met a group too large for the queue */
    uint64_t n_datasets;
};

static inline bool walker_has_room(const struct walker *walker)
{
    uint64_t most = walker->scope.most_answers;
    return walker->n_bytes < walker->most_bytes && (most == 0 || walker->n_tried < most);
}

/* Takes one step. Fails if the object cannot be described, or its links cannot be listed. */
int walker_visit(struct walker *walker, struct pending_step step);

/* Add a dataset's chunk addresses; and the details of the file and of the groups above `name`. */
void walker_add_chunks(struct walker *walker, const struct dataset *dataset);
void walker_add_way_to(struct walker *walker, const char *name);

/* QUESTION_WALK. It fills `body` with the summary, and adds what it learns to `catalog`. */
int answer_walk(struct hdf5_file *file, const struct question *question,
                struct catalog_builder *catalog, struct buffer *body);
