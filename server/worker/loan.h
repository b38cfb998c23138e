/*
 * libhdf5 reads external storage by calling open() on the names in the file. During a loan, every
 * open() gives it memory instead, which holds bytes that the reader has brought.
 */
#ifndef WORKER_LOAN_H
#define WORKER_LOAN_H

#include "proto/model/layout.h"

/* Each read of the dataset's first element finds the next of `elements` there. */
int loan_begin(const struct layout *layout, struct bytes elements);
/* Returns `status`, unless that is H5C_OK although libhdf5 did not take all of them. */
int loan_end(int status);

#endif
