/*
 * Reads from a file that the native connector has. Once those of a dataset promise to save more
 * than the wait for a worker takes, each that would gain goes through h5cached all the same.
 */
#pragma once

#include "client/vol/answers/dataset_reads.h"

/* Whether it has done the read. */
bool heavy_read(void *dataset, const struct dataset_read *read);
/* Before a native dataset is closed. */
void heavy_reads_forget(void *dataset);
