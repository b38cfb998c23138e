#include "proto/layout.h"

#include <string.h>

static void write_chunking(struct writer *writer, const struct layout *layout)
{
    write_array(writer, 3);
    write_uints(writer, layout->chunk_shape, (size_t)layout->rank);
    write_bool(writer, layout->raw_edge_chunks);
    write_array(writer, layout->n_filters);
    for (size_t i = 0; i < layout->n_filters; i++) {
        const h5c_filter *filter = &layout->filters[i];
        write_array(writer, 3);
        write_uint(writer, filter->id);
        write_text(writer, filter->name);
        write_array(writer, filter->n_parameters);
        for (size_t j = 0; j < filter->n_parameters; j++)
            write_uint(writer, filter->parameters[j]);
    }
}

void layout_write(struct writer *writer, const struct layout *layout)
{
    write_array(writer, 7);
    datatype_write(writer, layout->type);
    if (layout->is_null)
        write_nil(writer);
    else
        write_uints(writer, layout->shape, (size_t)layout->rank);
    write_uints(writer, layout->max_shape, (size_t)layout->rank);
    write_text(writer, layout->served_because ? layout->served_because : "");
    write_bytes(writer, layout->fill.data, layout->fill.size);
    write_uint(writer, layout->storage);
    switch (layout->storage) {
    case H5C_CONTIGUOUS:
        write_uint(writer, layout->offset);
        break;
    case H5C_COMPACT:
        write_bytes(writer, layout->compact.data, layout->compact.size);
        break;
    case H5C_CHUNKED:
        write_chunking(writer, layout);
        break;
    }
}

static void *allocate(struct reader *reader, msgpack_zone *zone, size_t size)
{
    void *memory = msgpack_zone_malloc(zone, size);
    return reader_require_memory(reader, memory) ? memory : NULL;
}

static struct bytes copy_bytes(struct reader *reader, msgpack_zone *zone)
{
    struct bytes bytes = read_bytes(reader);
    char *copy = bytes.size ? allocate(reader, zone, bytes.size) : NULL;
    return copy ? (struct bytes){memcpy(copy, bytes.data, bytes.size), bytes.size}
                : (struct bytes){0};
}

static const uint64_t *copy_shape(struct reader *reader, msgpack_zone *zone, int *rank)
{
    uint64_t shape[H5C_MAX_RANK];
    *rank = (int)read_uints(reader, shape, LENGTH(shape));
    size_t size = (size_t)*rank * sizeof *shape;
    uint64_t *copy = allocate(reader, zone, size);
    return copy ? memcpy(copy, shape, size) : NULL;
}

static const uint64_t *copy_shape_of_rank(struct reader *reader, msgpack_zone *zone, int rank)
{
    int found;
    const uint64_t *shape = copy_shape(reader, zone, &found);
    return reader_require(reader, found == rank) ? shape : NULL;
}

static void read_filter(struct reader *filters, msgpack_zone *zone, h5c_filter *filter)
{
    struct reader fields = read_array(filters);
    filter->id = (unsigned)read_uint(&fields, UINT32_MAX);
    filter->name = read_text(&fields, zone);
    struct reader values = read_array(&fields);
    filter->n_parameters = values.left;
    uint32_t *parameters = allocate(filters, zone, values.left * sizeof *parameters);
    for (size_t i = 0; parameters && i < filter->n_parameters; i++)
        parameters[i] = (uint32_t)read_uint(&values, UINT32_MAX);
    filter->parameters = parameters;
}

static void read_chunking(struct reader *reader, msgpack_zone *zone, struct layout *layout)
{
    struct reader fields = read_array(reader);
    layout->chunk_shape = copy_shape_of_rank(&fields, zone, layout->rank);
    reader_require(reader, layout->rank > 0);
    for (int axis = 0; layout->chunk_shape && axis < layout->rank; axis++)
        reader_require(reader, layout->chunk_shape[axis] > 0);
    layout->raw_edge_chunks = read_bool(&fields);

    struct reader list = read_array(&fields);
    if (!reader_require(reader, list.left <= LAYOUT_MAX_FILTERS))
        return;
    layout->n_filters = list.left;
    h5c_filter *filters = allocate(reader, zone, list.left * sizeof *filters);
    for (size_t i = 0; filters && i < layout->n_filters; i++)
        read_filter(&list, zone, &filters[i]);
    layout->filters = filters;
}

static bool chunks_are_addressable(const struct layout *layout)
{
    uint64_t chunk_bytes = layout->type->size, n_chunks = 1, grid[H5C_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        grid[axis] = divide_up(layout->shape[axis], layout->chunk_shape[axis]);
    return multiply_all(&chunk_bytes, layout->chunk_shape, layout->rank) &&
           chunk_bytes <= DIRECT_CHUNK_MAX_BYTES && multiply_all(&n_chunks, grid, layout->rank) &&
           n_chunks <= INT64_MAX;
}

bool layout_is_addressable(const struct layout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] > INT64_MAX)
            return false;
    if (layout->storage == H5C_CHUNKED)
        return chunks_are_addressable(layout);

    uint64_t bytes = layout->is_null ? 0 : layout->type->size;
    if (!multiply_all(&bytes, layout->shape, layout->rank) || bytes > INT64_MAX)
        return false;
    if (layout->storage == H5C_COMPACT)
        return layout->compact.size == bytes;
    return layout->offset == OFFSET_UNWRITTEN || layout->offset <= INT64_MAX - bytes;
}

int layout_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                 struct layout *layout)
{
    struct reader reader = parser_start(parser, encoded, WIRE_MAX_VALUES);
    *layout = (struct layout){.type = datatype_read(&reader)};
    layout->is_null = read_nil(&reader);
    if (!layout->is_null)
        layout->shape = copy_shape(&reader, zone, &layout->rank);
    layout->max_shape = copy_shape_of_rank(&reader, zone, layout->rank);
    const char *served_because = read_text(&reader, zone);
    layout->served_because = *served_because ? served_because : NULL;
    layout->fill = copy_bytes(&reader, zone);
    layout->storage = (h5c_storage)read_uint(&reader, H5C_CHUNKED);
    switch (layout->storage) {
    case H5C_CONTIGUOUS:
        layout->offset = read_uint(&reader, UINT64_MAX);
        break;
    case H5C_COMPACT:
        layout->compact = copy_bytes(&reader, zone);
        break;
    case H5C_CHUNKED:
        read_chunking(&reader, zone, layout);
        break;
    }
    if (reader_ok(&reader)) {
        reader_require(&reader, layout->fill.size == 0 || layout->fill.size == layout->type->size);
        reader_require(&reader, layout->served_because || layout_is_addressable(layout));
    }
    return parser_status(parser);
}
