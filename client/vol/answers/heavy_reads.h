/*
 * Reads from a file that the native connector has open. Once a dataset's reads would together have
 * saved more time than waiting for a worker takes, each read that gains goes through h5cached.
 */
#pragma once

#include "client/vol/answers/dataset_reads.h"

/* Returns true if h5cached has done the read, and false if the native connector must. */
bool heavy_read(void *dataset, struct dataset_read *read);
/* Call before a native dataset is closed. */
void heavy_reads_forget(void *dataset);
