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

static void write_place(struct writer *writer, const struct layout *layout)
{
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
    case H5C_EXTERNAL:
        write_array(writer, 1 + layout->n_stretches);
        write_uint(writer, layout->stored_size);
        for (size_t i = 0; i < layout->n_stretches; i++)
            stretch_write(writer, &layout->stretches[i]);
        break;
    case H5C_VIRTUAL:
        write_array(writer, layout->n_mappings);
        for (size_t i = 0; i < layout->n_mappings; i++)
            mapping_write(writer, &layout->mappings[i]);
        break;
    }
}

static void write_dataset(struct writer *writer, const struct layout *layout)
{
    if (layout->is_null)
        write_nil(writer);
    else
        write_uints(writer, layout->shape, (size_t)layout->rank);
    write_uints(writer, layout->max_shape, (size_t)layout->rank);
    write_text(writer, layout->served_because ? layout->served_because : "");
    write_bytes(writer, layout->fill.data, layout->fill.size);
    write_bool(writer, layout->never_fills);
    write_uint(writer, layout->storage);
    write_place(writer, layout);
}

void layout_write(struct writer *writer, const struct layout *layout)
{
    write_array(writer, layout->kind == H5C_DATASET ? 10 : 3);
    write_uint(writer, layout->kind);
    if (layout->kind == KIND_ELSEWHERE) {
        write_text(writer, layout->other_file);
        write_text(writer, layout->other_name);
        return;
    }
    write_uint(writer, layout->address);
    if (layout->kind == H5C_GROUP)
        write_uint(writer, layout->n_links);
    else
        datatype_write(writer, layout->type);
    if (layout->kind == H5C_DATASET)
        write_dataset(writer, layout);
}

static struct bytes copy_bytes(struct reader *reader, msgpack_zone *zone)
{
    struct bytes bytes = read_bytes(reader);
    char *copy = bytes.size ? reader_allocate(reader, zone, bytes.size, 1) : NULL;
    return copy ? (struct bytes){memcpy(copy, bytes.data, bytes.size), bytes.size}
                : (struct bytes){0};
}

static const uint64_t *copy_shape_of_rank(struct reader *reader, msgpack_zone *zone, int rank)
{
    size_t found;
    const uint64_t *shape = read_uints_into(reader, zone, H5C_MAX_RANK, &found);
    return reader_require(reader, found == (size_t)rank) ? shape : NULL;
}

static void read_filter(struct reader *filters, msgpack_zone *zone, h5c_filter *filter)
{
    struct reader fields = read_array(filters);
    filter->id = (unsigned)read_uint(&fields, UINT32_MAX);
    filter->name = read_text(&fields, zone);
    struct reader values = read_array(&fields);
    filter->n_parameters = values.left;
    uint32_t *parameters = reader_allocate(filters, zone, values.left, sizeof *parameters);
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
    h5c_filter *filters = reader_allocate(reader, zone, list.left, sizeof *filters);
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

static bool holds_values(struct bytes values, const h5c_datatype *type, uint64_t packed_size)
{
    return type->has_pointers ? values.size >= packed_size : values.size == packed_size;
}

bool layout_is_addressable(const struct layout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] > INT64_MAX)
            return false;
    if (layout->storage == H5C_CHUNKED)
        return chunks_are_addressable(layout);
    if (layout->storage == H5C_VIRTUAL)
        return true;

    uint64_t bytes = layout->storage == H5C_EXTERNAL ? layout->stored_size : layout->type->size;
    bytes = layout->is_null ? 0 : bytes;
    if (!multiply_all(&bytes, layout->shape, layout->rank) || bytes > INT64_MAX)
        return false;
    if (layout->storage == H5C_COMPACT)
        return holds_values(layout->compact, layout->type, bytes);
    return layout->storage == H5C_EXTERNAL || layout->offset == OFFSET_UNWRITTEN ||
           layout->offset <= INT64_MAX - bytes;
}

static void read_stretches(struct reader *reader, msgpack_zone *zone, struct layout *layout)
{
    struct reader list = read_array(reader);
    layout->stored_size = read_uint(&list, UINT32_MAX);
    layout->n_stretches = list.left;
    struct stretch *stretches = reader_allocate(reader, zone, list.left, sizeof *stretches);
    for (size_t i = 0; stretches && i < layout->n_stretches; i++)
        stretch_read(&list, zone, &stretches[i]);
    layout->stretches = stretches;
}

static void read_mappings(struct reader *reader, msgpack_zone *zone, struct layout *layout)
{
    struct reader list = read_array(reader);
    layout->n_mappings = list.left;
    struct mapping *mappings = reader_allocate(reader, zone, list.left, sizeof *mappings);
    for (size_t i = 0; mappings && i < layout->n_mappings; i++)
        mapping_read(&list, zone, layout->rank, &mappings[i]);
    layout->mappings = mappings;
}

static void read_place(struct reader *reader, msgpack_zone *zone, struct layout *layout)
{
    switch (layout->storage) {
    case H5C_CONTIGUOUS:
        layout->offset = read_uint(reader, UINT64_MAX);
        break;
    case H5C_COMPACT:
        layout->compact = copy_bytes(reader, zone);
        break;
    case H5C_CHUNKED:
        read_chunking(reader, zone, layout);
        break;
    case H5C_EXTERNAL:
        read_stretches(reader, zone, layout);
        break;
    case H5C_VIRTUAL:
        read_mappings(reader, zone, layout);
        break;
    }
}

static bool is_sound(const struct layout *layout)
{
    const h5c_datatype *type = layout->type;
    if (layout->fill.size > 0 && !holds_values(layout->fill, type, type->size))
        return false;
    if (layout->storage == H5C_EXTERNAL) /* the reader fetches these bytes even if it is served */
        return layout->stored_size > 0 && layout_is_addressable(layout) &&
               (layout->served_because ||
                (layout->stored_size == type->size && !type->has_pointers));
    if (layout->served_because)
        return true;
    /* The file's bytes must never be taken for pointers. */
    bool in_file = layout->storage == H5C_CONTIGUOUS || layout->storage == H5C_CHUNKED;
    return !(in_file && type->has_pointers) && layout_is_addressable(layout);
}

static void read_dataset(struct reader *reader, msgpack_zone *zone, struct layout *layout)
{
    size_t rank = 0;
    layout->is_null = read_nil(reader);
    if (!layout->is_null)
        layout->shape = read_uints_into(reader, zone, H5C_MAX_RANK, &rank);
    layout->rank = (int)rank;
    layout->max_shape = copy_shape_of_rank(reader, zone, layout->rank);
    const char *served_because = read_text(reader, zone);
    layout->served_because = *served_because ? served_because : NULL;
    layout->fill = copy_bytes(reader, zone);
    layout->never_fills = read_bool(reader);
    layout->storage = (h5c_storage)read_uint(reader, H5C_VIRTUAL);
    read_place(reader, zone, layout);
    if (reader_ok(reader))
        reader_require(reader, is_sound(layout));
}

int layout_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                 struct layout *layout)
{
    struct reader reader = parser_start(parser, encoded, WIRE_MAX_VALUES);
    *layout = (struct layout){.kind = (h5c_kind)read_uint(&reader, KIND_ELSEWHERE)};
    if (layout->kind == KIND_ELSEWHERE) {
        layout->other_file = read_text(&reader, zone);
        layout->other_name = read_text(&reader, zone);
        return parser_status(parser);
    }
    layout->address = read_uint(&reader, UINT64_MAX);
    if (layout->kind == H5C_GROUP)
        layout->n_links = read_uint(&reader, UINT64_MAX);
    else
        layout->type = datatype_read(&reader, zone);
    if (layout->kind == H5C_DATASET && layout->type)
        read_dataset(&reader, zone, layout);
    return parser_status(parser);
}
