/* h5py builds LZF in, so its users' files need it and their machines have no plugin for it. */
#ifndef WORKER_LZF_FILTER_H
#define WORKER_LZF_FILTER_H

#include <stdbool.h>

bool lzf_filter_init(void);

#endif
