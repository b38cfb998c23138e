/* Reads for which the library fetches the stored bytes, but libhdf5 may have to convert them. The
 * rows are packed into a staging buffer, and converted one bufferful at a time. */
#pragma once

#include "client/src/storage/fetch.h"

typedef int stage_fetcher(const struct row *rows, size_t n_rows, char *packed, void *context);

/* `stored_size` is the size of one fetched element. */
int read_staged(const struct reading *reading, size_t stored_size, stage_fetcher *fetch,
                void *context);
