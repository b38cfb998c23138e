/* References, as the names of what they point to. No other file is ever opened for one. */
#pragma once

#include "server/worker/files/hdf5_file.h"
#include "server/worker/types/element_type.h"

enum reference_naming {
    NAME_BY_PATH, /* the first for a file costs a walk through all of it */
    NAME_BY_ADDRESS,
    NAME_AS_IN_LIBHDF5, /* see proto/model/values.h; only for references to whole objects */
};

/* Appends one as reference_encode does, or nothing if it is null. */
int pack_reference(struct hdf5_file *file, const struct element_type *element, const char *stored,
                   enum reference_naming naming, struct buffer *out);

/* The object's first path, or "", also after a failure. It lasts until the next name_index_get. */
int path_of_address(struct hdf5_file *file, uint64_t address, const char **path);
