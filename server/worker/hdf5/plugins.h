/* The filters that libhdf5 does not bring itself. */
#pragma once

#include "server/worker/hdf5/compat.h"

/* Adds hdf5plugin's folder, and LZF: h5py builds that in, so its users have no plugin for it. */
bool plugins_init(void);
/* Registers every filter that libhdf5 could find as a plugin, and has it look for no more. */
void plugins_load_all(void);
/* H5C_ERR_FILTER if a filter is missing. libhdf5 would not name it, and may blame another. */
int plugins_check(hid_t dataset_creation);
