/* Reads a chunk as it is stored, for callers that decode by themselves. */
#include <inttypes.h>

#include "client/src/api/request.h"
#include "client/src/meta/chunk_index.h"

static int check_corner(const h5c_request *request, const struct layout *layout, uint64_t *number,
                        bool *overhangs)
{
    if (request->points || request->count || request->stride || request->indices || request->type ||
        request->n_fields || request->n_subscripts)
        return FAIL(H5C_ERR_INVALID, "a raw chunk is chosen by `start` alone, and not converted");
    if (request->start && request->rank != layout->rank)
        return FAIL(H5C_ERR_RANGE, "the selection has rank %d, but the dataset has rank %d",
                    request->rank, layout->rank);
    uint64_t grid[H5C_MAX_RANK];
    layout_chunk_grid(layout, grid);
    for (int axis = 0; axis < layout->rank; axis++) {
        uint64_t index = request->start ? request->start[axis] : 0;
        uint64_t length = layout->chunk_shape[axis];
        if (index >= layout->shape[axis] || index % length != 0)
            return FAIL(H5C_ERR_RANGE,
                        "no chunk starts at %" PRIu64 " on axis %d, which has length %" PRIu64
                        " and chunks of %" PRIu64,
                        index, axis, layout->shape[axis], length);
        *number = *number * grid[axis] + index / length;
        *overhangs |= length > layout->shape[axis] - index;
    }
    return H5C_OK;
}

static int locate(const h5c_request *request, const struct place *place, struct chunk *chunk)
{
    const struct layout *layout = place->layout;
    if (layout->storage != H5C_CHUNKED)
        return FAIL(H5C_ERR_UNSUPPORTED, "it has no chunks");
    if (place->source->multi_file || !layout_is_addressable(layout))
        return FAIL(H5C_ERR_UNSUPPORTED, "its chunks cannot be read directly: %s",
                    layout->served_because ? layout->served_because : "its file is in parts");
    bool overhangs = false;
    int rc = check_corner(request, layout, &chunk->number, &overhangs);
    if (rc)
        return rc;
    rc = chunks_locate(place->source, place->object, chunk, 1);
    if (rc == H5C_OK && chunk->address.offset == CHUNK_UNKNOWN)
        return FAIL(H5C_ERR_CORRUPT, "the address of chunk %" PRIu64 " cannot be found",
                    chunk->number);
    if (overhangs && layout->raw_edge_chunks)
        chunk->address.skipped_filters = (uint32_t)((UINT64_C(1) << layout->n_filters) - 1);
    return rc;
}

static int confirm(const struct place *place, struct chunk *chunk)
{
    struct chunk_address was = chunk->address;
    int rc = chunks_confirm(place->source, place->object, chunk, 1);
    /* Compare by hand rather than by `has_moved`: locate() may have changed the filter mask. */
    if (rc == H5C_OK && (chunk->address.offset != was.offset || chunk->address.size != was.size))
        return FAIL(H5C_ERR_CHANGED, "the chunk was rewritten while it was being read");
    return rc;
}

int plan_read_raw_chunk(struct plan *plan, const struct place *place)
{
    h5c_request *request = plan->request;
    struct chunk chunk = {0};
    int rc = check_is_dataset(place->layout);
    if (rc == H5C_OK)
        rc = locate(request, place, &chunk);
    if (rc)
        return rc;
    request->result_type = H5C_UINT8;
    request->datatype = datatype_number(H5C_UINT8, HOST_BIG_ENDIAN);
    request->result_rank = 1;
    request->result_shape[0] = request->size = chunk.address.size;
    request->skipped_filters = chunk.address.skipped_filters;
    rc = plan_fit_buffer(plan);
    if (rc == H5C_OK)
        rc = source_need_descriptor(place->source);
    if (rc == H5C_OK)
        rc = source_read(place->source, request->buffer, request->size, chunk.address.offset);
    return rc == H5C_OK && place->object->chunks_may_move ? confirm(place, &chunk) : rc;
}
