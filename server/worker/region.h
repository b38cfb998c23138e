/* What is selected in a dataspace, as numbers that live in a zone. */
#ifndef WORKER_REGION_H
#define WORKER_REGION_H

#include "proto/model/mapping.h"
#include "server/worker/compat.h"

/* Fills in a reference's region, rank, count and coordinates. */
int region_list(hid_t space, msgpack_zone *zone, h5c_reference *reference);
/* One side of a virtual mapping. Only a source can be REGION_ALL. */
int region_load(hid_t space, bool is_source, msgpack_zone *zone, struct region *region);

#endif
