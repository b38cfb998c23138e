/* All the links below a group, in the order of H5Lvisit. They are gathered before any is used. */
#pragma once

#include "client/vol/answers/places.h"

struct descent_step {
    size_t path_at; /* in `paths`, relative to the start */
    const struct listed_entry *link;
    const struct details *header; /* only at the first hard link to each object */
};

struct descent {
    VECTOR(struct descent_step) steps;
    struct buffer paths;
    const struct details *start; /* the header of the object at the start */
    VECTOR(const void *) held;   /* the answers that the steps point into */
};

/* `descent` must start as all zeros, and needs descent_deinit even after a failure. */
fallback descend(const struct cached_file *file, const char *start, H5_index_t index,
                 H5_iter_order_t direction, struct descent *descent);
void descent_deinit(struct descent *descent);

/* The path that H5Iget_name finds for an object that was opened by its token. */
fallback path_of_token(struct cached_file *file, const H5O_token_t *token, object_path path);
