#include "client/vol/answers/own_layouts.h"

#include <endian.h>

#include "client/vol/state/native_files.h"

#define MOST_CHUNKS 16 /* libhdf5 searches the whole index for each one */

/* False unless gzip is among them, for which this pays. */
static bool read_filters(hid_t creation, struct own_layout *own)
{
    int n_filters = hdf5.H5Pget_nfilters(creation);
    bool has_gzip = false;
    for (int i = 0; i < n_filters && n_filters <= MOST_OWN_FILTERS; i++) {
        size_t n = MOST_OWN_PARAMETERS;
        H5Z_filter_t id =
            hdf5.H5Pget_filter2(creation, (unsigned)i, NULL, &n, own->parameters[i], 0, NULL, NULL);
        if (id < 0 || n > MOST_OWN_PARAMETERS)
            return false;
        own->filters[own->layout.n_filters++] =
            (h5c_filter){(unsigned)id, "", n, own->parameters[i]};
        has_gzip |= id == H5Z_FILTER_DEFLATE;
    }
    return has_gzip;
}

static const h5c_datatype *number_type_of(hid_t type)
{
    const hid_t *const native[] = {
        [H5C_INT8] = hdf5.int8_type,     [H5C_UINT8] = hdf5.uint8_type,
        [H5C_INT16] = hdf5.int16_type,   [H5C_UINT16] = hdf5.uint16_type,
        [H5C_INT32] = hdf5.int32_type,   [H5C_UINT32] = hdf5.uint32_type,
        [H5C_INT64] = hdf5.int64_type,   [H5C_UINT64] = hdf5.uint64_type,
        [H5C_FLOAT32] = hdf5.float_type, [H5C_FLOAT64] = hdf5.double_type};
    for (size_t number = 0; type >= 0 && number < LENGTH(native); number++)
        if (native[number] && types_are_equal(type, *native[number]))
            return datatype_number((h5c_type)number, BYTE_ORDER == BIG_ENDIAN);
    return NULL;
}

struct own_layout *own_layout_new(hid_t type, hid_t creation, int rank, const uint64_t *shape,
                                  const uint64_t *chunk_shape)
{
    uint64_t grid[H5C_MAX_RANK];
    const h5c_datatype *number = number_type_of(type);
    struct own_layout *own = number && chunk_grid(rank, shape, chunk_shape, grid) <= MOST_CHUNKS
                                 ? malloc(sizeof *own)
                                 : NULL;
    if (!own)
        return NULL;
    *own = (struct own_layout){.layout = {H5C_DATASET, H5C_CHUNKED, rank, .type = number,
                                          .shape = shape, .max_shape = shape,
                                          .chunk_shape = chunk_shape, .filters = own->filters},
                               .header = {.header.dataset.fill_time = H5D_FILL_TIME_NEVER,
                                          .type = {own->encoded_type, sizeof own->encoded_type}}};
    unsigned options;
    if (read_filters(creation, own) && hdf5.H5Pget_chunk_opts(creation, &options) >= 0 &&
        options == 0 && hdf5.H5Tencode(type, own->encoded_type, &own->header.type.size) >= 0 &&
        own->header.type.size <= sizeof own->encoded_type)
        return own;
    free(own);
    return NULL;
}

/* Returns how many chunks there are, or 0 if any is unwritten. */
static size_t locate_chunks(void *dataset, const struct layout *layout, struct chunk_address *all)
{
    uint64_t grid[H5C_MAX_RANK], n_chunks = layout_chunk_grid(layout, grid);
    for (uint64_t number = 0; number < n_chunks; number++) {
        hsize_t corner[H5S_MAX_RANK], size = 0;
        for (uint64_t rest = number, axis = (uint64_t)layout->rank; axis-- > 0; rest /= grid[axis])
            corner[axis] = rest % grid[axis] * layout->chunk_shape[axis];
        unsigned skipped = 0;
        haddr_t offset = HADDR_UNDEF;
        H5VL_native_dataset_optional_args_t get = {
            .get_chunk_info_by_coord = {corner, &skipped, &offset, &size}};
        H5VL_optional_args_t call = {H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_COORD, &get};
        if (hdf5.native->dataset_cls.optional(dataset, &call, *hdf5.usual_transfer, NULL) < 0 ||
            size == 0 || size > UINT32_MAX || !native_has_bytes(dataset, offset, size))
            return 0;
        all[number] =
            (struct chunk_address){htole64(offset), htole32((uint32_t)size), htole32(skipped)};
    }
    return n_chunks;
}

bool own_layout_teach(struct own_layout *own, void *dataset, h5c_client *client, h5c_file *pin,
                      const char *name)
{
    if (own->is_taught)
        return true;
    struct chunk_address chunks[MOST_CHUNKS];
    struct quiet quiet = quiet_begin();
    own->layout.address = native_address(dataset, H5I_DATASET);
    size_t n = locate_chunks(dataset, &own->layout, chunks);
    quiet_end(quiet);
    return own->is_taught =
               n > 0 && tools_teach(client, pin, name, &own->layout, chunks, n) == H5C_OK;
}
