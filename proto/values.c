#include "proto/values.h"

#include <string.h>

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a length takes the place of a pointer");

void reference_write(struct writer *writer, const h5c_reference *reference)
{
    write_array(writer, 7);
    write_text(writer, reference->path);
    write_text(writer, reference->file ? reference->file : "");
    write_text(writer, reference->attribute ? reference->attribute : "");
    write_uint(writer, reference->region);
    write_uint(writer, (uint64_t)reference->rank);
    write_uint(writer, reference->count);
    write_bytes(writer, reference->coordinates,
                reference_n_coordinates(reference) * sizeof(uint64_t));
}

static const char *read_optional_text(struct reader *reader, msgpack_zone *zone)
{
    const char *text = read_text(reader, zone);
    return *text ? text : NULL;
}

int reference_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                    h5c_reference *reference)
{
    struct reader reader = parser_start(parser, encoded, 64);
    reference->path = read_text(&reader, zone);
    reference->file = read_optional_text(&reader, zone);
    reference->attribute = read_optional_text(&reader, zone);
    reference->region = (h5c_region)read_uint(&reader, H5C_REGION_POINTS);
    reference->rank = (int)read_uint(&reader, H5C_MAX_RANK);
    reference->count = read_uint(&reader, UINT32_MAX);
    struct bytes coordinates = read_bytes(&reader);
    size_t n = reference_n_coordinates(reference);
    void *copy = reader_require(&reader, coordinates.size == n * sizeof(uint64_t))
                     ? reader_allocate(&reader, zone, n, sizeof(uint64_t))
                     : NULL;
    reference->coordinates = copy ? memcpy(copy, coordinates.data, coordinates.size) : NULL;
    return parser_status(parser);
}
