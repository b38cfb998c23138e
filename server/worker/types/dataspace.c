#include "server/worker/types/dataspace.h"

#include "proto/model/values.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define NUMBERS_PER_AXIS 4

int dataspace_to_reference(hid_t space, msgpack_zone *zone, h5c_reference *reference)
{
    H5S_sel_type kind = H5Sget_select_type(space);
    bool points = kind == H5S_SEL_POINTS;
    hssize_t count = points                       ? H5Sget_select_elem_npoints(space)
                     : kind == H5S_SEL_HYPERSLABS ? H5Sget_select_hyper_nblocks(space)
                                                  : 0;
    if (count < 0 || (reference->rank = H5Sget_simple_extent_ndims(space)) < 0)
        return failure_in_hdf5();
    if (count > UINT32_MAX)
        return failure_for_memory();
    reference->region = kind == H5S_SEL_ALL ? H5C_REGION_ALL
                        : points            ? H5C_REGION_POINTS
                                            : H5C_REGION_BLOCKS;
    reference->count = (size_t)count;
    if (count == 0)
        return H5C_OK;
    void *numbers = zone_allocate(zone, reference_n_coordinates(reference), sizeof(hsize_t));
    reference->coordinates = numbers;
    herr_t rc = points ? H5Sget_select_elem_pointlist(space, 0, (hsize_t)count, numbers)
                       : H5Sget_select_hyper_blocklist(space, 0, (hsize_t)count, numbers);
    return rc < 0 ? failure_in_hdf5() : H5C_OK;
}

static int load_regular(hid_t space, bool all, msgpack_zone *zone, struct region *region)
{
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if ((all ? H5Sget_simple_extent_dims(space, block, NULL)
             : H5Sget_regular_hyperslab(space, start, stride, count, block)) < 0)
        return failure_in_hdf5();
    region->kind = REGION_REGULAR;
    region->n_numbers = NUMBERS_PER_AXIS * (size_t)region->rank;
    uint64_t *next = zone_allocate(zone, region->n_numbers, sizeof *next);
    region->numbers = next;
    for (int axis = 0; axis < region->rank; axis++) {
        *next++ = all ? 0 : start[axis];
        *next++ = all ? 1 : stride[axis];
        *next++ = all ? 1 : count[axis];
        *next++ = block[axis];
    }
    return H5C_OK;
}

int dataspace_to_region(hid_t space, bool is_source, msgpack_zone *zone, struct region *region)
{
    H5S_sel_type kind = H5Sget_select_type(space);
    *region = (struct region){.kind = REGION_BLOCKS, .rank = H5Sget_simple_extent_ndims(space)};
    if (region->rank < 0)
        return failure_in_hdf5();
    if (kind == H5S_SEL_POINTS)
        return failure(H5C_ERR_UNSUPPORTED, "it maps single points, which libhdf5 cannot read");
    if (kind == H5S_SEL_ALL && is_source) {
        region->kind = REGION_ALL;
        return H5C_OK;
    }
    if (H5Sget_select_npoints(space) == 0)
        return H5C_OK;
    if (kind == H5S_SEL_ALL || H5Sis_regular_hyperslab(space) > 0)
        return load_regular(space, kind == H5S_SEL_ALL, zone, region);
    h5c_reference blocks = {0};
    int rc = dataspace_to_reference(space, zone, &blocks);
    region->numbers = blocks.coordinates;
    region->n_numbers = reference_n_coordinates(&blocks);
    return rc;
}
