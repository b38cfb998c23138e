/*
 * Reads for which the library fetches the stored bytes, but libhdf5 may have to convert them. They
 * go a stage at a time through a buffer, in which the stage's rows lie packed.
 */
#pragma once

#include "client/src/storage/fetch.h"

typedef int stage_fetcher(const struct row *rows, size_t n_rows, char *packed, void *context);

/* `stored_size` is that of one fetched element. */
int read_staged(const struct reading *reading, size_t stored_size, stage_fetcher *fetch,
                void *context);
