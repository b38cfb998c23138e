#include "proto/wire.h"

#include <stdlib.h>
#include <string.h>

#include "h5ctypes.h"

#define WRITER_KEPT_BYTES (256 * KIB)
#define PARSER_ZONE_BYTES (8 * KIB)

void writer_deinit(struct writer *writer)
{
    free(writer->data);
    *writer = (struct writer){0};
}

void writer_reset(struct writer *writer)
{
    if (writer->capacity > WRITER_KEPT_BYTES)
        writer_deinit(writer);
    writer->size = 0;
    writer->failed = false;
}

char *writer_reserve(struct writer *writer, size_t size)
{
    writer->failed |= size > SIZE_MAX / 4;
    if (writer->failed)
        return NULL;
    if (!writer->data || size > writer->capacity - writer->size) {
        size_t capacity = MAX(writer->size + size, writer->capacity + writer->capacity / 2 + 256);
        char *data = realloc(writer->data, capacity);
        if (!data) {
            writer->failed = true;
            return NULL;
        }
        writer->data = data;
        writer->capacity = capacity;
    }
    return writer->data + writer->size;
}

void writer_append(struct writer *writer, const void *data, size_t size)
{
    char *end = size ? writer_reserve(writer, size) : NULL;
    if (end) {
        memcpy(end, data, size);
        writer->size += size;
    }
}

static int append_packed(void *writer, const char *data, size_t size)
{
    writer_append(writer, data, size);
    return 0;
}

#define PACKER(writer) (&(msgpack_packer){(writer), append_packed})

void write_nil(struct writer *writer)
{
    msgpack_pack_nil(PACKER(writer));
}

void write_bool(struct writer *writer, bool value)
{
    (value ? msgpack_pack_true : msgpack_pack_false)(PACKER(writer));
}

void write_uint(struct writer *writer, uint64_t value)
{
    msgpack_pack_uint64(PACKER(writer), value);
}

void write_int(struct writer *writer, int64_t value)
{
    msgpack_pack_int64(PACKER(writer), value);
}

void write_double(struct writer *writer, double value)
{
    msgpack_pack_double(PACKER(writer), value);
}

void write_word(struct writer *writer, const char *word)
{
    msgpack_pack_str_with_body(PACKER(writer), word, strlen(word));
}

void write_text(struct writer *writer, const char *text)
{
    write_bytes(writer, text, strlen(text));
}

void write_bytes(struct writer *writer, const void *data, size_t size)
{
    writer->failed |= size > UINT32_MAX;
    msgpack_pack_bin_with_body(PACKER(writer), data, size);
}

void write_array(struct writer *writer, size_t length)
{
    msgpack_pack_array(PACKER(writer), length);
}

void write_map(struct writer *writer, size_t length)
{
    msgpack_pack_map(PACKER(writer), length);
}

void write_uints(struct writer *writer, const uint64_t *values, size_t length)
{
    write_array(writer, length);
    for (size_t i = 0; i < length; i++)
        write_uint(writer, values[i]);
}

/* What follows a msgpack tag: a length field, and then that many bytes or values. */
struct extent {
    size_t field_bytes;
    uint64_t length;
    unsigned values_per_unit; /* 0 for bytes, 1 in an array, 2 in a map */
};

static bool extent_of(unsigned char tag, struct extent *extent)
{
    if (tag <= 0x7f || tag >= 0xe0 || tag == 0xc0 || tag == 0xc2 || tag == 0xc3)
        *extent = (struct extent){0};
    else if (tag <= 0x9f)
        *extent = (struct extent){.length = tag & 0xf, .values_per_unit = tag <= 0x8f ? 2 : 1};
    else if (tag <= 0xbf)
        *extent = (struct extent){.length = tag & 0x1f};
    else if (tag >= 0xc4 && tag <= 0xc6)
        *extent = (struct extent){.field_bytes = 1U << (tag - 0xc4)};
    else if (tag >= 0xca && tag <= 0xd3)
        *extent = (struct extent){.length = 1U << (tag & 3)};
    else if (tag >= 0xd9 && tag <= 0xdb)
        *extent = (struct extent){.field_bytes = 1U << (tag - 0xd9)};
    else if (tag >= 0xdc)
        *extent = (struct extent){2U << (tag & 1), 0, tag >= 0xde ? 2 : 1};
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
        struct extent extent;
        if (at == message.size || !extent_of(bytes[at++], &extent) ||
            extent.field_bytes > message.size - at)
            return false;
        for (size_t i = 0; i < extent.field_bytes; i++)
            extent.length = extent.length << 8 | bytes[at++];
        if (extent.length > message.size - at)
            return false;
        if (extent.values_per_unit == 0) {
            at += extent.length;
            continue;
        }
        declared += extent.length * extent.values_per_unit;
        if (depth == WIRE_MAX_DEPTH || declared > max_values)
            return false;
        open[++depth] = extent.length * extent.values_per_unit;
    }
    return at == message.size;
}

void parser_deinit(struct parser *parser)
{
    msgpack_zone_free(parser->zone);
    *parser = (struct parser){0};
}

struct reader parser_start(struct parser *parser, struct bytes message, size_t max_values)
{
    msgpack_object root = {0};
    struct reader reader = {parser, &root, 1};
    parser->failed = parser->out_of_memory = false;
    if (parser->zone)
        msgpack_zone_clear(parser->zone);
    else
        parser->zone = msgpack_zone_new(PARSER_ZONE_BYTES);

    if (reader_require_memory(&reader, parser->zone) &&
        reader_require(&reader, within_bounds(message, max_values)) &&
        msgpack_unpack(message.data, message.size, NULL, parser->zone, &root) !=
            MSGPACK_UNPACK_SUCCESS)
        reader_require_memory(&reader, NULL);
    return read_array(&reader);
}

int parser_status(const struct parser *parser)
{
    if (!parser->failed)
        return H5C_OK;
    return parser->out_of_memory ? H5C_ERR_NO_MEMORY : H5C_ERR_PROTOCOL;
}

bool reader_require_memory(struct reader *reader, const void *allocation)
{
    reader->parser->out_of_memory |= !allocation && reader_ok(reader);
    return reader_require(reader, allocation != NULL);
}

bool reader_next_is(const struct reader *reader, msgpack_object_type type)
{
    return reader_ok(reader) && reader->left > 0 && reader->next->type == type;
}

static const msgpack_object_union *take(struct reader *reader, msgpack_object_type type)
{
    static const msgpack_object_union nothing = {.bin = {0, NULL}};
    if (!reader_require(reader, reader_next_is(reader, type))) {
        reader->left = 0; /* ends the caller's loop */
        return &nothing;
    }
    reader->left--;
    return &reader->next++->via;
}

bool read_nil(struct reader *reader)
{
    return reader_next_is(reader, MSGPACK_OBJECT_NIL) && take(reader, MSGPACK_OBJECT_NIL);
}

bool read_bool(struct reader *reader)
{
    return take(reader, MSGPACK_OBJECT_BOOLEAN)->boolean;
}

uint64_t read_uint(struct reader *reader, uint64_t max)
{
    uint64_t value = take(reader, MSGPACK_OBJECT_POSITIVE_INTEGER)->u64;
    return reader_require(reader, value <= max) ? value : 0;
}

int64_t read_int(struct reader *reader, int64_t min, int64_t max)
{
    int64_t value = reader_next_is(reader, MSGPACK_OBJECT_NEGATIVE_INTEGER)
                        ? take(reader, MSGPACK_OBJECT_NEGATIVE_INTEGER)->i64
                        : (int64_t)read_uint(reader, INT64_MAX);
    return reader_require(reader, value >= min && value <= max) ? value : 0;
}

struct bytes read_bytes(struct reader *reader)
{
    if (reader_next_is(reader, MSGPACK_OBJECT_STR)) {
        const msgpack_object_str *str = &take(reader, MSGPACK_OBJECT_STR)->str;
        return (struct bytes){str->ptr, str->size};
    }
    const msgpack_object_bin *bin = &take(reader, MSGPACK_OBJECT_BIN)->bin;
    return (struct bytes){bin->size ? bin->ptr : "", bin->size};
}

const char *read_text(struct reader *reader, msgpack_zone *zone)
{
    struct bytes bytes = read_bytes(reader);
    if (bytes.size == 0 || !reader_require(reader, !memchr(bytes.data, 0, bytes.size)))
        return "";
    char *text = msgpack_zone_malloc_no_align(zone, bytes.size + 1);
    if (!reader_require_memory(reader, text))
        return "";
    memcpy(text, bytes.data, bytes.size);
    text[bytes.size] = '\0';
    return text;
}

struct reader read_array(struct reader *reader)
{
    const msgpack_object_array *array = &take(reader, MSGPACK_OBJECT_ARRAY)->array;
    return (struct reader){reader->parser, array->ptr, array->size};
}

size_t read_uints(struct reader *reader, uint64_t *values, size_t max_length)
{
    struct reader array = read_array(reader);
    size_t length = array.left;
    if (!reader_require(reader, length <= max_length))
        return 0;
    for (size_t i = 0; i < length; i++)
        values[i] = read_uint(&array, UINT64_MAX);
    return length;
}

void *reader_allocate(struct reader *reader, msgpack_zone *zone, size_t count, size_t size)
{
    void *memory = msgpack_zone_malloc(zone, count * size);
    return reader_require_memory(reader, memory) ? memset(memory, 0, count * size) : NULL;
}

const uint64_t *read_uints_into(struct reader *reader, msgpack_zone *zone, size_t max_length,
                                size_t *length)
{
    struct reader array = read_array(reader);
    *length = reader_require(reader, array.left <= max_length) ? array.left : 0;
    uint64_t *values = reader_allocate(reader, zone, *length, sizeof *values);
    for (size_t i = 0; values && i < *length; i++)
        values[i] = read_uint(&array, UINT64_MAX);
    return values;
}
