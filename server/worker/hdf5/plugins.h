/* Filters that are not built into libhdf5. */
#pragma once

#include "server/worker/hdf5/compat.h"

/* Adds hdf5plugin's folder, and registers LZF, for which h5py's users have no plugin. */
bool plugins_init(void);
/* Registers every filter plugin that libhdf5 could find, and turns off its own searching. */
void plugins_load_all(void);
/* H5C_ERR_FILTER if a filter is missing. libhdf5's own error names no filter, or the wrong one. */
int plugins_check(hid_t dataset_creation);
