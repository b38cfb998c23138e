/*
 * A virtual dataset is always native, but h5cached may do its reads. It then holds the sources that
 * libhdf5 would have opened, and lends them to libhdf5 before that reads any virtual dataset.
 */
#pragma once

#include "client/vol/state/native_files.h"

/* Call before h5cached reads a virtual dataset. False if libhdf5 must do the read. */
bool virtual_dataset_claim(const struct native_file *file, h5c_file *pin, void *dataset,
                           uint64_t address);
/* The native connector's read, for datasets that may be virtual. */
herr_t read_natively(size_t n, void *datasets[], hid_t types[], hid_t memory_spaces[],
                     hid_t file_spaces[], hid_t transfer, void *buffers[], void **request);
/* Call before any native dataset is closed. */
void virtual_dataset_release(void *dataset);
