/* libhdf5 reads external storage by calling open() on the names in the file. While opens are
 * redirected, each returns a memory file instead, which holds bytes that the reader has sent. */
#pragma once

#include "proto/model/layout.h"

/* From now on, each read of the dataset's first element returns the next of `elements`. */
int redirect_begin(const struct layout *layout, struct bytes elements);
/* Returns `status`, or an error if it is H5C_OK but libhdf5 did not read all the elements. */
int redirect_end(int status);
