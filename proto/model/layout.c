#include "proto/model/layout.h"

#include <string.h>

static void encode_chunking(struct buffer *out, const struct layout *layout)
{
    encode_array(out, 3);
    encode_uints(out, layout->chunk_shape, (size_t)layout->rank);
    encode_bool(out, layout->raw_edge_chunks);
    encode_array(out, layout->n_filters);
    for (size_t i = 0; i < layout->n_filters; i++) {
        const h5c_filter *filter = &layout->filters[i];
        encode_array(out, 3);
        encode_uint(out, filter->id);
        encode_text(out, filter->name);
        encode_array(out, filter->n_parameters);
        for (size_t j = 0; j < filter->n_parameters; j++)
            encode_uint(out, filter->parameters[j]);
    }
}

static void encode_place(struct buffer *out, const struct layout *layout)
{
    switch (layout->storage) {
    case H5C_CONTIGUOUS:
        encode_uint(out, layout->offset);
        break;
    case H5C_COMPACT:
        encode_bytes(out, layout->compact.data, layout->compact.size);
        break;
    case H5C_CHUNKED:
        encode_chunking(out, layout);
        break;
    case H5C_EXTERNAL:
        encode_array(out, 1 + layout->n_stretches);
        encode_uint(out, layout->stored_size);
        for (size_t i = 0; i < layout->n_stretches; i++) {
            encode_array(out, 3);
            encode_text(out, layout->stretches[i].file);
            encode_uint(out, layout->stretches[i].offset);
            encode_uint(out, layout->stretches[i].size);
        }
        break;
    case H5C_VIRTUAL:
        encode_array(out, layout->n_mappings);
        for (size_t i = 0; i < layout->n_mappings; i++)
            mapping_encode(out, &layout->mappings[i]);
        break;
    }
}

static void encode_dataset(struct buffer *out, const struct layout *layout)
{
    if (layout->is_null)
        encode_nil(out);
    else
        encode_uints(out, layout->shape, (size_t)layout->rank);
    encode_uints(out, layout->max_shape, (size_t)layout->rank);
    encode_text(out, layout->served_because ? layout->served_because : "");
    encode_bytes(out, layout->fill.data, layout->fill.size);
    encode_bool(out, layout->never_fills);
    encode_uint(out, layout->storage);
    encode_place(out, layout);
    if (layout->stored)
        stored_form_encode(out, layout->stored);
}

void layout_encode(struct buffer *out, const struct layout *layout)
{
    encode_array(out, layout->kind == H5C_DATASET ? 10 + (layout->stored != NULL) : 3);
    encode_uint(out, layout->kind);
    if (layout->kind == KIND_ELSEWHERE) {
        encode_text(out, layout->other_file);
        encode_text(out, layout->other_name);
        return;
    }
    encode_uint(out, layout->address);
    if (layout->kind == H5C_GROUP)
        encode_uint(out, layout->n_links);
    else
        datatype_encode(out, layout->type);
    if (layout->kind == H5C_DATASET)
        encode_dataset(out, layout);
}

static const uint64_t *copy_shape_of_rank(struct cursor *in, msgpack_zone *zone, int rank)
{
    size_t found;
    const uint64_t *shape = decode_uints_into(in, zone, H5C_MAX_RANK, &found);
    return cursor_require(in, found == (size_t)rank) ? shape : NULL;
}

static void decode_filter(struct cursor *filters, msgpack_zone *zone, h5c_filter *filter)
{
    struct cursor fields = decode_array(filters);
    filter->id = (unsigned)decode_uint(&fields, UINT32_MAX);
    filter->name = decode_text(&fields, zone);
    struct cursor values = decode_array(&fields);
    filter->n_parameters = values.left;
    uint32_t *parameters = cursor_allocate(filters, zone, values.left, sizeof *parameters);
    for (size_t i = 0; parameters && i < filter->n_parameters; i++)
        parameters[i] = (uint32_t)decode_uint(&values, UINT32_MAX);
    filter->parameters = parameters;
}

static void decode_chunking(struct cursor *in, msgpack_zone *zone, struct layout *layout)
{
    struct cursor fields = decode_array(in);
    layout->chunk_shape = copy_shape_of_rank(&fields, zone, layout->rank);
    cursor_require(in, layout->rank > 0);
    for (int axis = 0; layout->chunk_shape && axis < layout->rank; axis++)
        cursor_require(in, layout->chunk_shape[axis] > 0);
    layout->raw_edge_chunks = decode_bool(&fields);

    struct cursor list = decode_array(&fields);
    if (!cursor_require(in, list.left <= LAYOUT_MAX_FILTERS))
        return;
    layout->n_filters = list.left;
    h5c_filter *filters = cursor_allocate(in, zone, list.left, sizeof *filters);
    for (size_t i = 0; filters && i < layout->n_filters; i++)
        decode_filter(&list, zone, &filters[i]);
    layout->filters = filters;
}

static bool holds_values(struct bytes values, const h5c_datatype *type, uint64_t packed_size)
{
    return type->has_pointers ? values.size >= packed_size : values.size == packed_size;
}

uint64_t chunk_grid(int rank, const uint64_t *shape, const uint64_t *chunk_shape, uint64_t *grid)
{
    uint64_t n_chunks = 1;
    for (int axis = 0; axis < rank; axis++)
        grid[axis] = divide_up(shape[axis], chunk_shape[axis]);
    return multiply_all(&n_chunks, grid, rank) ? n_chunks : TOO_MANY_CHUNKS;
}

bool layout_is_addressable(const struct layout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] > INT64_MAX)
            return false;
    uint64_t grid[H5C_MAX_RANK];
    if (layout->storage == H5C_CHUNKED)
        return layout_chunk_bytes(layout) <= DIRECT_CHUNK_MAX_BYTES &&
               layout_chunk_grid(layout, grid) <= INT64_MAX;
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

static void decode_stretches(struct cursor *in, msgpack_zone *zone, struct layout *layout)
{
    struct cursor list = decode_array(in);
    layout->stored_size = decode_uint(&list, UINT32_MAX);
    layout->n_stretches = list.left;
    struct stretch *stretches = cursor_allocate(in, zone, list.left, sizeof *stretches);
    for (size_t i = 0; stretches && i < layout->n_stretches; i++) {
        struct cursor fields = decode_array(&list);
        stretches[i].file = decode_text(&fields, zone);
        stretches[i].offset = decode_uint(&fields, INT64_MAX);
        stretches[i].size = decode_uint(&fields, UINT64_MAX);
    }
    layout->stretches = stretches;
}

static void decode_mappings(struct cursor *in, msgpack_zone *zone, struct layout *layout)
{
    struct cursor list = decode_array(in);
    layout->n_mappings = list.left;
    struct mapping *mappings = cursor_allocate(in, zone, list.left, sizeof *mappings);
    for (size_t i = 0; mappings && i < layout->n_mappings; i++)
        mapping_decode(&list, zone, layout->rank, &mappings[i]);
    layout->mappings = mappings;
}

static void decode_place(struct cursor *in, msgpack_zone *zone, struct layout *layout)
{
    switch (layout->storage) {
    case H5C_CONTIGUOUS:
        layout->offset = decode_uint(in, UINT64_MAX);
        break;
    case H5C_COMPACT:
        layout->compact = decode_copy(in, zone);
        break;
    case H5C_CHUNKED:
        decode_chunking(in, zone, layout);
        break;
    case H5C_EXTERNAL:
        decode_stretches(in, zone, layout);
        break;
    case H5C_VIRTUAL:
        decode_mappings(in, zone, layout);
        break;
    }
}

static bool is_in_file(const struct layout *layout)
{
    return layout->storage == H5C_CONTIGUOUS || layout->storage == H5C_CHUNKED;
}

static bool is_sound(const struct layout *layout)
{
    const h5c_datatype *type = layout->type;
    if (layout->fill.size > 0 && !holds_values(layout->fill, type, type->size))
        return false;
    if (layout->storage == H5C_EXTERNAL) /* the reader fetches these even for served reads */
        return layout->stored_size > 0 && layout_is_addressable(layout) &&
               (layout->served_because ||
                (layout->stored_size == type->size && !type->has_pointers));
    if (layout->stored) {
        struct layout as_stored = layout_as_stored(layout);
        return layout->served_because && layout_is_addressable(&as_stored);
    }
    if (layout->served_because)
        return true;
    /* The file's bytes must never be taken for pointers. */
    return !(is_in_file(layout) && type->has_pointers) && layout_is_addressable(layout);
}

static void decode_dataset(struct cursor *in, msgpack_zone *zone, struct layout *layout)
{
    size_t rank = 0;
    layout->is_null = decode_nil(in);
    if (!layout->is_null)
        layout->shape = decode_uints_into(in, zone, H5C_MAX_RANK, &rank);
    layout->rank = (int)rank;
    layout->max_shape = copy_shape_of_rank(in, zone, layout->rank);
    const char *served_because = decode_text(in, zone);
    layout->served_because = *served_because ? served_because : NULL;
    layout->fill = decode_copy(in, zone);
    layout->never_fills = decode_bool(in);
    layout->storage = (h5c_storage)decode_uint(in, H5C_VIRTUAL);
    decode_place(in, zone, layout);
    if (in->left && is_in_file(layout) && !decode_nil(in))
        layout->stored = stored_form_decode(in, layout->type, zone);
    if (cursor_ok(in))
        cursor_require(in, is_sound(layout));
}

int layout_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                 struct layout *layout)
{
    struct cursor in = parser_start(parser, encoded, WIRE_MAX_VALUES);
    *layout = (struct layout){.kind = (h5c_kind)decode_uint(&in, KIND_ELSEWHERE)};
    if (layout->kind == KIND_ELSEWHERE) {
        layout->other_file = decode_text(&in, zone);
        layout->other_name = decode_text(&in, zone);
        return parser_status(parser);
    }
    layout->address = decode_uint(&in, UINT64_MAX);
    if (layout->kind == H5C_GROUP)
        layout->n_links = decode_uint(&in, UINT64_MAX);
    else
        layout->type = datatype_decode(&in, zone);
    if (layout->kind == H5C_DATASET && layout->type)
        decode_dataset(&in, zone, layout);
    return parser_status(parser);
}
