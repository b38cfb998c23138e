/*
 * From elements in libhdf5's memory to values on the wire (see proto/model/values.h). One pass
 * packs the fixed parts, a member at a time. A second follows the pointers, and appends their
 * targets.
 */
#pragma once

#include "server/worker/answers/reference.h"

/* Appends the values of `n` elements. H5C_ERR_LIMIT if they point to more than `max_heap` bytes. */
int pack_values(struct hdf5_file *file, const struct element_type *element, const char *stored,
                size_t n, uint64_t max_heap, enum reference_naming naming, struct buffer *out);
/* Releases what the elements point to. Strings and sequences are freed only if `from_malloc`. */
void release_elements(const struct element_type *element, const char *stored, size_t n,
                      bool from_malloc);
