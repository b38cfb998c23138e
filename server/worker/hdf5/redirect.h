/*
 * libhdf5 reads external storage by calling open() on the names in the file. While opens are
 * redirected, each gives it a memory file instead, which holds bytes that the reader has brought.
 */
#pragma once

#include "proto/model/layout.h"

/* Each read of the dataset's first element finds the next of `elements` there. */
int redirect_begin(const struct layout *layout, struct bytes elements);
/* Returns `status`, unless that is H5C_OK although libhdf5 did not take all of them. */
int redirect_end(int status);
