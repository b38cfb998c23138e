/* Finds a virtual dataset's sources, and the shape that they give it. No worker opens a source: the
 * library finds each with this reader's environment and rights, and checks its stamp. */
#pragma once

#include "client/src/meta/place.h"
#include "client/src/select/numbering.h"
#include "h5ctools.h"

/* Finds the dataset's present shape, and a place's `source_lengths`, which the caller frees. */
int virtual_measure(const struct place *place, unsigned flags, uint64_t *shape, uint64_t **lengths);

/* Runs `work` on a mapping's source; in a patterned mapping, on the source of that block. */
int with_virtual_source(struct source *parent, const struct mapping *mapping, uint64_t block,
                        struct lookup lookup);

/* Like with_virtual_source, for a held file. A source stays held after its first read. */
int with_held_source(struct source *parent, const struct layout *layout,
                     const struct mapping *mapping, struct lookup lookup);

/* A patterned mapping has an unlimited target, and takes each block from another source. */
static inline bool mapping_is_patterned(const struct mapping *mapping)
{
    return region_unlimited_axis(&mapping->target) >= 0 &&
           region_unlimited_axis(&mapping->source) < 0;
}

/* Where a patterned mapping's block lies along its unlimited axis. */
struct pattern mapping_block(const struct mapping *mapping, uint64_t block);

/* Whether a request with these flags gets fill values for a source that failed with `status`. */
static inline bool reads_as_fill(int status, unsigned flags)
{
    if (status == H5C_ERR_NO_FILE || status == H5C_ERR_NO_DATASET)
        return flags & (H5C_FILL_MISSING | TOOLS_FILL_ABSENT);
    return flags & H5C_FILL_MISSING && (status == H5C_ERR_PERMISSION || status == H5C_ERR_NOT_HDF5);
}

/* Fails unless the place is a dataset of the rank that the mapping expects. */
int check_source(const struct mapping *mapping, const struct place *place);
