/* References, as the paths that they point to. No other file is ever opened for one. */
#pragma once

#include "server/worker/files/hdf5_file.h"
#include "server/worker/types/element_type.h"

/* Appends one as reference_encode does, or nothing if it is null. */
int pack_reference(struct hdf5_file *file, const struct element_type *element, const char *stored,
                   struct buffer *out);
