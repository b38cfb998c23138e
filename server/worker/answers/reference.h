/* Turns references into the names of their targets. No other file is ever opened for this. */
#pragma once

#include "server/worker/files/hdf5_file.h"
#include "server/worker/types/element_type.h"

enum reference_naming {
    NAME_BY_PATH, /* the first use in a file visits all of its links */
    NAME_BY_ADDRESS,
    NAME_AS_IN_LIBHDF5, /* see proto/model/values.h; only for references to whole objects */
};

/* Appends a reference as reference_encode does, or nothing if it is null. */
int pack_reference(struct hdf5_file *file, const struct element_type *element, const char *stored,
                   enum reference_naming naming, struct buffer *out);

/* Sets the object's first path, or "" if none or on failure. Valid until name_index_get. */
int path_of_address(struct hdf5_file *file, uint64_t address, const char **path);
