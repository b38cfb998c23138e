/*
 * Reads with NumPy's indexing. A slicing means something only for one shape, so h5c_describe and
 * then h5c_read could mix two versions of a file. This does both inside one check of its stamp.
 */
#ifndef CTL_FETCH_H
#define CTL_FETCH_H

#include "client/ctl/slicing.h"
#include "h5cclient.h"

/* As h5c_read, for a request with no selection. `slab` says afterwards what was read. */
int fetch_sliced(h5c_client *client, h5c_request *request, const struct slicing *slicing,
                 struct slab *slab);

#endif
