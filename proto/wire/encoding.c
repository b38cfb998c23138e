#include "proto/wire/encoding.h"

#include <stdlib.h>
#include <string.h>

#include "h5ctypes.h"

#define PARSER_ZONE_BYTES (8 * KIB)
/* glibc's malloc keeps free blocks up to this size in its per-thread cache. */
#define SMALL_ZONE_BYTES 1000
#define SMALL_MESSAGE_BYTES 128

static int append_packed(void *out, const char *data, size_t size)
{
    buffer_append(out, data, size);
    return 0;
}

#define PACKER(out) (&(msgpack_packer){(out), append_packed})

void encode_nil(struct buffer *out)
{
    msgpack_pack_nil(PACKER(out));
}

void encode_bool(struct buffer *out, bool value)
{
    (value ? msgpack_pack_true : msgpack_pack_false)(PACKER(out));
}

void encode_uint(struct buffer *out, uint64_t value)
{
    msgpack_pack_uint64(PACKER(out), value);
}

void encode_int(struct buffer *out, int64_t value)
{
    msgpack_pack_int64(PACKER(out), value);
}

void encode_double(struct buffer *out, double value)
{
    msgpack_pack_double(PACKER(out), value);
}

void encode_word(struct buffer *out, const char *word)
{
    msgpack_pack_str_with_body(PACKER(out), word, strlen(word));
}

void encode_text(struct buffer *out, const char *text)
{
    encode_bytes(out, text, strlen(text));
}

void encode_bytes(struct buffer *out, const void *data, size_t size)
{
    out->failed |= size > UINT32_MAX;
    msgpack_pack_bin_with_body(PACKER(out), data, size);
}

void encode_array(struct buffer *out, size_t length)
{
    msgpack_pack_array(PACKER(out), length);
}

void encode_map(struct buffer *out, size_t length)
{
    msgpack_pack_map(PACKER(out), length);
}

void encode_uints(struct buffer *out, const uint64_t *values, size_t length)
{
    encode_array(out, length);
    for (size_t i = 0; i < length; i++)
        encode_uint(out, values[i]);
}

/* What follows a msgpack tag: a length field, and then that many bytes or values. */
struct value_size {
    size_t field_bytes;
    uint64_t length;
    unsigned values_per_unit; /* 0 for bytes, 1 in an array, 2 in a map */
};

static bool size_of_value(unsigned char tag, struct value_size *size)
{
    if (tag <= 0x7f || tag >= 0xe0 || tag == 0xc0 || tag == 0xc2 || tag == 0xc3)
        *size = (struct value_size){0};
    else if (tag <= 0x9f)
        *size = (struct value_size){.length = tag & 0xf, .values_per_unit = tag <= 0x8f ? 2 : 1};
    else if (tag <= 0xbf)
        *size = (struct value_size){.length = tag & 0x1f};
    else if (tag >= 0xc4 && tag <= 0xc6)
        *size = (struct value_size){.field_bytes = 1U << (tag - 0xc4)};
    else if (tag >= 0xca && tag <= 0xd3)
        *size = (struct value_size){.length = 1U << (tag & 3)};
    else if (tag >= 0xd9 && tag <= 0xdb)
        *size = (struct value_size){.field_bytes = 1U << (tag - 0xd9)};
    else if (tag >= 0xdc)
        *size = (struct value_size){2U << (tag & 1), 0, tag >= 0xde ? 2 : 1};
    else
        return false;
    return true;
}

/* msgpack-c allocates whatever length an array declares, so check the declarations first. */
static bool within_bounds(struct bytes message, size_t max_values)
{
    const unsigned char *bytes = (const unsigned char *)message.data;
    uint64_t open[WIRE_MAX_DEPTH + 1] = {1}, declared = 0;
    size_t at = 0;
    for (int depth = 0; depth >= 0;) {
        if (open[depth] == 0) {
            depth--;
            continue;
        }
        open[depth]--;
        struct value_size size;
        if (at == message.size || !size_of_value(bytes[at++], &size) ||
            size.field_bytes > message.size - at)
            return false;
        for (size_t i = 0; i < size.field_bytes; i++)
            size.length = size.length << 8 | bytes[at++];
        if (size.length > message.size - at)
            return false;
        if (size.values_per_unit == 0) {
            at += size.length;
            continue;
        }
        declared += size.length * size.values_per_unit;
        if (depth == WIRE_MAX_DEPTH || declared > max_values)
            return false;
        open[++depth] = size.length * size.values_per_unit;
    }
    return at == message.size;
}

void parser_deinit(struct parser *parser)
{
    msgpack_zone_free(parser->zone);
    *parser = (struct parser){0};
}

struct cursor parser_start(struct parser *parser, struct bytes message, size_t max_values)
{
    msgpack_object root = {0};
    struct cursor in = {parser, &root, 1};
    parser->failed = parser->out_of_memory = false;
    size_t room = message.size <= SMALL_MESSAGE_BYTES ? SMALL_ZONE_BYTES : PARSER_ZONE_BYTES;
    if (parser->zone && parser->zone->chunk_size >= room) {
        msgpack_zone_clear(parser->zone);
    } else {
        msgpack_zone_free(parser->zone);
        parser->zone = msgpack_zone_new(room);
    }

    if (cursor_require_memory(&in, parser->zone) &&
        cursor_require(&in, within_bounds(message, max_values)) &&
        msgpack_unpack(message.data, message.size, NULL, parser->zone, &root) !=
            MSGPACK_UNPACK_SUCCESS)
        cursor_require_memory(&in, NULL);
    return decode_array(&in);
}

int parser_status(const struct parser *parser)
{
    if (!parser->failed)
        return H5C_OK;
    return parser->out_of_memory ? H5C_ERR_NO_MEMORY : H5C_ERR_PROTOCOL;
}

bool cursor_require_memory(struct cursor *in, const void *allocation)
{
    in->parser->out_of_memory |= !allocation && cursor_ok(in);
    return cursor_require(in, allocation != NULL);
}

bool cursor_next_is(const struct cursor *in, msgpack_object_type type)
{
    return cursor_ok(in) && in->left > 0 && in->next->type == type;
}

static const msgpack_object_union *take(struct cursor *in, msgpack_object_type type)
{
    static const msgpack_object_union nothing = {.bin = {0, NULL}};
    if (!cursor_require(in, cursor_next_is(in, type))) {
        in->left = 0; /* ends the caller's loop */
        return &nothing;
    }
    in->left--;
    return &in->next++->via;
}

bool decode_nil(struct cursor *in)
{
    return cursor_next_is(in, MSGPACK_OBJECT_NIL) && take(in, MSGPACK_OBJECT_NIL);
}

bool decode_bool(struct cursor *in)
{
    return take(in, MSGPACK_OBJECT_BOOLEAN)->boolean;
}

uint64_t decode_uint(struct cursor *in, uint64_t max)
{
    uint64_t value = take(in, MSGPACK_OBJECT_POSITIVE_INTEGER)->u64;
    return cursor_require(in, value <= max) ? value : 0;
}

int64_t decode_int(struct cursor *in, int64_t min, int64_t max)
{
    int64_t value = cursor_next_is(in, MSGPACK_OBJECT_NEGATIVE_INTEGER)
                        ? take(in, MSGPACK_OBJECT_NEGATIVE_INTEGER)->i64
                        : (int64_t)decode_uint(in, INT64_MAX);
    return cursor_require(in, value >= min && value <= max) ? value : 0;
}

struct bytes decode_bytes(struct cursor *in)
{
    if (cursor_next_is(in, MSGPACK_OBJECT_STR)) {
        const msgpack_object_str *str = &take(in, MSGPACK_OBJECT_STR)->str;
        return (struct bytes){str->ptr, str->size};
    }
    const msgpack_object_bin *bin = &take(in, MSGPACK_OBJECT_BIN)->bin;
    return (struct bytes){bin->size ? bin->ptr : "", bin->size};
}

const char *decode_text(struct cursor *in, msgpack_zone *zone)
{
    struct bytes bytes = decode_bytes(in);
    if (bytes.size == 0 || !cursor_require(in, !memchr(bytes.data, 0, bytes.size)))
        return "";
    char *text = msgpack_zone_malloc_no_align(zone, bytes.size + 1);
    if (!cursor_require_memory(in, text))
        return "";
    memcpy(text, bytes.data, bytes.size);
    text[bytes.size] = '\0';
    return text;
}

struct cursor decode_array(struct cursor *in)
{
    const msgpack_object_array *array = &take(in, MSGPACK_OBJECT_ARRAY)->array;
    return (struct cursor){in->parser, array->ptr, array->size};
}

size_t decode_uints(struct cursor *in, uint64_t *values, size_t max_length)
{
    struct cursor array = decode_array(in);
    size_t length = array.left;
    if (!cursor_require(in, length <= max_length))
        return 0;
    for (size_t i = 0; i < length; i++)
        values[i] = decode_uint(&array, UINT64_MAX);
    return length;
}

void *cursor_allocate(struct cursor *in, msgpack_zone *zone, size_t count, size_t size)
{
    void *memory = msgpack_zone_malloc(zone, count * size);
    return cursor_require_memory(in, memory) ? memset(memory, 0, count * size) : NULL;
}

const uint64_t *decode_uints_into(struct cursor *in, msgpack_zone *zone, size_t max_length,
                                  size_t *length)
{
    struct cursor array = decode_array(in);
    *length = cursor_require(in, array.left <= max_length) ? array.left : 0;
    uint64_t *values = cursor_allocate(in, zone, *length, sizeof *values);
    for (size_t i = 0; values && i < *length; i++)
        values[i] = decode_uint(&array, UINT64_MAX);
    return values;
}

struct bytes decode_copy(struct cursor *in, msgpack_zone *zone)
{
    struct bytes bytes = decode_bytes(in);
    char *copy = bytes.size ? cursor_allocate(in, zone, bytes.size, 1) : NULL;
    return copy ? (struct bytes){memcpy(copy, bytes.data, bytes.size), bytes.size}
                : (struct bytes){"", 0};
}
