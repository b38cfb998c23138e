/* Answers that a reader has not asked for, but is likely to need next. */
#pragma once

#include "server/worker/answers/walker.h"

/* After a Describe, adds the dataset's chunk addresses if few, and queues the likely names. */
void prefetch_after(struct hdf5_file *file, const struct question *question,
                    struct catalog_builder *catalog);
/* Visits the file's next likely name. Returns the walker's effort, or 0 if no name is left. */
uint64_t prefetch_next(struct hdf5_file *file, struct catalog_builder *catalog);
