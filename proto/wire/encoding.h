/*
 * Encoding and decoding msgpack. Both sides remember their first failure, so a caller handles a
 * whole message and checks once. After a failure, decoding gives zero or nothing.
 */
#pragma once

#include <msgpack.h>

#include "proto/util/buffer.h"

#define WIRE_MAX_DEPTH 8
#define WIRE_MAX_VALUES ((size_t)1 << 24)

void encode_nil(struct buffer *out);
void encode_bool(struct buffer *out, bool value);
void encode_uint(struct buffer *out, uint64_t value);
void encode_int(struct buffer *out, int64_t value);
void encode_double(struct buffer *out, double value);
/* A msgpack str, for the protocol's own keywords. */
void encode_word(struct buffer *out, const char *word);
/* A msgpack bin, because users' names need not be UTF-8. */
void encode_text(struct buffer *out, const char *text);
void encode_bytes(struct buffer *out, const void *data, size_t size);
void encode_array(struct buffer *out, size_t length);
void encode_map(struct buffer *out, size_t length);
void encode_uints(struct buffer *out, const uint64_t *values, size_t length);

/* Holds one parsed message, which points into the bytes given. All zeros is ready to use. */
struct parser {
    msgpack_zone *zone;
    bool failed;
    bool out_of_memory; /* the failure was a lack of memory */
};

/* A cursor over the elements of one array. Elements left unread are ignored. */
struct cursor {
    struct parser *parser;
    const msgpack_object *next;
    size_t left;
};

void parser_deinit(struct parser *parser);
/* Parses one array of at most `max_values` values in all, and forgets the previous message. */
struct cursor parser_start(struct parser *parser, struct bytes message, size_t max_values);
/* H5C_OK, H5C_ERR_PROTOCOL or H5C_ERR_NO_MEMORY. */
int parser_status(const struct parser *parser);

static inline bool cursor_ok(const struct cursor *in)
{
    return !in->parser->failed;
}

/* Fails the message unless `condition` holds. Returns whether the message is still good. */
static inline bool cursor_require(struct cursor *in, bool condition)
{
    in->parser->failed |= !condition;
    return condition && cursor_ok(in);
}

/* Fails the message for lack of memory if `allocation` is NULL. */
bool cursor_require_memory(struct cursor *in, const void *allocation);

bool cursor_next_is(const struct cursor *in, msgpack_object_type type);
/* Skips the next element and returns true if it is nil. */
bool decode_nil(struct cursor *in);
bool decode_bool(struct cursor *in);
uint64_t decode_uint(struct cursor *in, uint64_t max);
int64_t decode_int(struct cursor *in, int64_t min, int64_t max);
/* Accepts a msgpack bin or str. */
struct bytes decode_bytes(struct cursor *in);
/* As decode_bytes, but the bytes are in the zone. */
struct bytes decode_copy(struct cursor *in, msgpack_zone *zone);
/* Bytes with no NUL among them, as a C string that lives as long as `zone`; "" on failure. */
const char *decode_text(struct cursor *in, msgpack_zone *zone);
/* Zeroed memory that lives as long as `zone`; NULL on failure. */
void *cursor_allocate(struct cursor *in, msgpack_zone *zone, size_t count, size_t size);
/* Copies an array of at most `max_length` numbers into `zone`; NULL on failure. */
const uint64_t *decode_uints_into(struct cursor *in, msgpack_zone *zone, size_t max_length,
                                  size_t *length);
struct cursor decode_array(struct cursor *in);
/* Reads an array of at most `max_length` numbers, and returns its length. */
size_t decode_uints(struct cursor *in, uint64_t *values, size_t max_length);
