#include "proto/model/values.h"

#include <string.h>

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a length takes the place of a pointer");

void reference_encode(struct buffer *out, const h5c_reference *reference)
{
    encode_array(out, 7);
    encode_text(out, reference->path);
    encode_text(out, reference->file ? reference->file : "");
    encode_text(out, reference->attribute ? reference->attribute : "");
    encode_uint(out, reference->region);
    encode_uint(out, (uint64_t)reference->rank);
    encode_uint(out, reference->count);
    encode_bytes(out, reference->coordinates,
                 reference_n_coordinates(reference) * sizeof(uint64_t));
}

static const char *decode_optional_text(struct cursor *in, msgpack_zone *zone)
{
    const char *text = decode_text(in, zone);
    return *text ? text : NULL;
}

int reference_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                    h5c_reference *reference)
{
    struct cursor in = parser_start(parser, encoded, 64);
    reference->path = decode_text(&in, zone);
    reference->file = decode_optional_text(&in, zone);
    reference->attribute = decode_optional_text(&in, zone);
    reference->region = (h5c_region)decode_uint(&in, H5C_REGION_POINTS);
    reference->rank = (int)decode_uint(&in, H5C_MAX_RANK);
    reference->count = decode_uint(&in, UINT32_MAX);
    struct bytes coordinates = decode_bytes(&in);
    size_t n = reference_n_coordinates(reference);
    void *copy = cursor_require(&in, coordinates.size == n * sizeof(uint64_t))
                     ? cursor_allocate(&in, zone, n, sizeof(uint64_t))
                     : NULL;
    reference->coordinates = copy ? memcpy(copy, coordinates.data, coordinates.size) : NULL;
    return parser_status(parser);
}
