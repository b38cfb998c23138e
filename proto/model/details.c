#include "proto/model/details.h"

#define N_NUMBERS(type) (sizeof(type) / sizeof(uint64_t))

static const size_t n_facts[] = {[ASPECT_FILE] = N_NUMBERS(struct file_facts),
                                 [ASPECT_HEADER] = N_NUMBERS(struct header_facts),
                                 [ASPECT_SIZES] = N_NUMBERS(struct size_facts)};

void details_encode(struct buffer *out, enum aspect aspect, const struct details *details)
{
    uint64_t numbers[N_NUMBERS(struct header_facts)];
    encode_array(out, 4);
    encode_uints(out, memcpy(numbers, &details->header, sizeof numbers), n_facts[aspect]);
    encode_bytes(out, details->type.data, details->type.size);
    encode_text(out, details->comment ? details->comment : "");
    encode_array(out, 0); /* unused, but part of format 1 of the store */
}

int details_parse(struct parser *parser, enum aspect aspect, struct bytes encoded,
                  msgpack_zone *zone, struct details *details)
{
    *details = (struct details){.is_empty = encoded.size == 0};
    if (details->is_empty)
        return H5C_OK;
    uint64_t numbers[N_NUMBERS(struct header_facts)] = {0};
    struct cursor in = parser_start(parser, encoded, WIRE_MAX_VALUES), list = decode_array(&in);
    for (size_t i = 0; i < n_facts[aspect]; i++)
        numbers[i] = decode_uint(&list, UINT64_MAX);
    memcpy(&details->header, numbers, sizeof numbers);
    details->type = decode_bytes(&in);
    details->comment = decode_text(&in, zone);
    return parser_status(parser);
}
