/* What is selected in a dataspace, as numbers that live in a zone. */
#pragma once

#include "proto/model/mapping.h"
#include "server/worker/hdf5/compat.h"

/* Fills in a reference's region, rank, count and coordinates. */
int dataspace_to_reference(hid_t space, msgpack_zone *zone, h5c_reference *reference);
/* One side of a virtual mapping. Only a source can be REGION_ALL. */
int dataspace_to_region(hid_t space, bool is_source, msgpack_zone *zone, struct region *region);
