/* Projects a selection of a virtual dataset through one mapping, onto the mapping's source. */
#pragma once

#include "client/src/select/numbering.h"

/* How many selected elements lie in `target`. Points must be sorted by their first coordinate. */
int projection_count(const struct selection *selection, struct numbering *target, uint64_t *count);

/* Calls `read` with selections of the source, placed where the virtual elements belong. */
typedef int projection_reader(const struct selection *selection, void *context);
int projection_read(const struct selection *selection, struct numbering *target,
                    struct numbering *source, projection_reader *read, void *context);
