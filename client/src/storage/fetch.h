/*
 * Fetches a selection from each kind of storage. A read is direct wherever that is exact. At any
 * doubt a step returns STATUS_SERVE, and libhdf5 then does the whole selection.
 */
#pragma once

#include "client/src/meta/chunk_iter.h"
#include "client/src/meta/virtual_sources.h"
#include "client/src/storage/reading.h"

/* Fetches a reading with the read_ function that fits its storage. */
int reading_run(struct reading *reading);

/* Direct reads. Both need the reading's converter set, and may return STATUS_SERVE. */
int read_unchunked(const struct reading *reading);
int read_chunked(const struct reading *reading);
/* A direct read of a layout that has a stored form. May return STATUS_SERVE. */
int read_with_pointers(const struct reading *whole);
int read_served(const struct reading *reading);
/* A served read by way of whole chunks, which are kept. STATUS_SERVE if that does not suit it. */
int read_served_chunks(const struct reading *reading);
int read_external(const struct reading *reading);
int read_virtual(const struct reading *reading);

/* Adds a whole read of contiguous, written storage to the caller's gather. */
int gather_contiguous(const struct reading *reading, struct gather *gather);
/* Fails if a selected chunk at the edge of the shape is damaged. Delivers no elements. */
int check_edge_chunks(const struct reading *reading);
/* Serves whole chunks into the reading's buffer, one after the other, whatever its selection. */
int read_served_whole_chunks(const struct reading *reading, const struct chunk_iter *iter,
                             const struct chunk *chunks, size_t n_chunks);

/* Packs the stored bytes of some rows. */
typedef int stage_fetcher(const struct row *rows, size_t n_rows, char *packed, void *context);
/* Fetches and converts a reading one bufferful at a time. A fetched element has `stored_size`. */
int read_staged(const struct reading *reading, size_t stored_size, stage_fetcher *fetch,
                void *context);
/* Sends an attribute's numbers, which came in its layout, to a worker to be converted. */
int read_compact_converted(const struct reading *reading);
/* Delivers `count` elements that are in memory, whatever the reading's layout and selection. */
int convert_elements(const struct reading *reading, const h5c_datatype *type, struct bytes values,
                     uint64_t count);

/* Numbers a whole virtual source. If the source is too short for `target`, uses the shape that it
 * will have once its writer has finished. `target` must have been through projection_count. */
void number_intended_shape(struct numbering *source, const struct layout *layout,
                           const struct numbering *target);
/* Runs the struct reading in `context`. With H5C_FILL_MISSING, skips what its source lacks. */
int read_from_source(const struct selection *selection, void *context);
