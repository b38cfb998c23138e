/* Answers that a reader has not asked for, but is likely to need next. */
#pragma once

#include "server/worker/answers/walker.h"

/* Adds a dataset's chunk addresses to the catalog that goes with its layout, if they are few. */
void prefetch_after(struct hdf5_file *file, const struct question *question,
                    struct catalog_builder *catalog);
/* Visits the file's next likely name, and returns the effort. That is 0 if there is no such name.
 */
uint64_t prefetch_next(struct hdf5_file *file, struct catalog_builder *catalog);
