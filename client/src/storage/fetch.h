/*
 * Fetches a selection from each kind of storage. A read is direct wherever that is exact. At any
 * doubt a step returns STATUS_SERVE, and libhdf5 then does the whole selection.
 */
#pragma once

#include "client/src/meta/virtual_sources.h"
#include "client/src/storage/reading.h"

/* Chooses among the ways below. */
int reading_run(struct reading *reading);

/* These two need the converter, and may return STATUS_SERVE. */
int read_unchunked(const struct reading *reading);
int read_chunked(const struct reading *reading);
/* For a layout that has a stored form. It may return STATUS_SERVE too. */
int read_with_pointers(const struct reading *whole);
int read_served(const struct reading *reading);
int read_external(const struct reading *reading);
int read_virtual(const struct reading *reading);

/* Adds all of a read from contiguous, written storage to somebody else's gather. */
int gather_contiguous(const struct reading *reading, struct gather *gather);
/* Fails if a selected chunk at the edge of the shape is damaged. It delivers nothing. */
int check_edge_chunks(const struct reading *reading);
bool chunk_is_decoded(struct object *object, uint64_t number);

/* Has libhdf5 convert the numbers of a compact layout that it cannot read again: an attribute. */
int read_compact_converted(const struct reading *reading);
/* Delivers `count` elements that are in memory, whatever the reading's layout and selection. */
int convert_elements(const struct reading *reading, const h5c_datatype *type, struct bytes values,
                     uint64_t count);

/*
 * Numbers all of a virtual source, or the shape that `target` shows it will have in a finished
 * scan. The target has been through projection_count.
 */
void number_intended_shape(struct numbering *source, const struct layout *layout,
                           const struct numbering *target);
/* Runs the struct reading in `context`. With H5C_FILL_MISSING, skips what its source lacks. */
int read_from_source(const struct selection *selection, void *context);
