/*
 * Writing and reading msgpack. Both sides remember their first failure, so a caller writes or reads
 * a whole message and checks once. After a failure, reads return zero or nothing.
 */
#ifndef PROTO_WIRE_H
#define PROTO_WIRE_H

#include <msgpack.h>

#include "proto/base.h"

#define WIRE_MAX_DEPTH 8
#define WIRE_MAX_VALUES ((size_t)1 << 24)

/* A growing buffer. All zeros is an empty one. */
struct writer {
    char *data;
    size_t size, capacity;
    bool failed; /* out of memory */
};

void writer_deinit(struct writer *writer);
/* Empties it, and gives back its memory if it has grown large. */
void writer_reset(struct writer *writer);
/* Makes room for `size` more bytes and returns where they go, or NULL. Leaves `size` alone. */
char *writer_reserve(struct writer *writer, size_t size);
void writer_append(struct writer *writer, const void *data, size_t size);

static inline struct bytes writer_bytes(const struct writer *writer)
{
    return (struct bytes){writer->data, writer->size};
}

void write_nil(struct writer *writer);
void write_bool(struct writer *writer, bool value);
void write_uint(struct writer *writer, uint64_t value);
void write_int(struct writer *writer, int64_t value);
void write_double(struct writer *writer, double value);
/* A msgpack str, for words of our own. */
void write_word(struct writer *writer, const char *word);
/* A msgpack bin, because users' names need not be UTF-8. */
void write_text(struct writer *writer, const char *text);
void write_bytes(struct writer *writer, const void *data, size_t size);
void write_array(struct writer *writer, size_t length);
void write_map(struct writer *writer, size_t length);
void write_uints(struct writer *writer, const uint64_t *values, size_t length);

/* Holds one parsed message, which points into the bytes given. All zeros is ready to use. */
struct parser {
    msgpack_zone *zone;
    bool failed;
    bool out_of_memory; /* why it failed */
};

/* A cursor over the elements of one array. Elements left unread are ignored. */
struct reader {
    struct parser *parser;
    const msgpack_object *next;
    size_t left;
};

void parser_deinit(struct parser *parser);
/* Parses one array of at most `max_values` values in all, and forgets the previous message. */
struct reader parser_start(struct parser *parser, struct bytes message, size_t max_values);
/* H5C_OK, H5C_ERR_PROTOCOL or H5C_ERR_NO_MEMORY. */
int parser_status(const struct parser *parser);

static inline bool reader_ok(const struct reader *reader)
{
    return !reader->parser->failed;
}

/* Fails the message unless `condition` holds. Returns whether the message is still good. */
static inline bool reader_require(struct reader *reader, bool condition)
{
    reader->parser->failed |= !condition;
    return condition && reader_ok(reader);
}

/* Fails the message for lack of memory if `allocation` is NULL. */
bool reader_require_memory(struct reader *reader, const void *allocation);

bool reader_next_is(const struct reader *reader, msgpack_object_type type);
/* Skips the next element and returns true if it is nil. */
bool read_nil(struct reader *reader);
bool read_bool(struct reader *reader);
uint64_t read_uint(struct reader *reader, uint64_t max);
int64_t read_int(struct reader *reader, int64_t min, int64_t max);
/* Takes a bin or a str. */
struct bytes read_bytes(struct reader *reader);
/* Bytes with no NUL among them, as a C string that lives as long as `zone`; "" on failure. */
const char *read_text(struct reader *reader, msgpack_zone *zone);
/* Zeroed memory that lives as long as `zone`; NULL on failure. */
void *reader_allocate(struct reader *reader, msgpack_zone *zone, size_t count, size_t size);
/* Copies an array of at most `max_length` numbers into `zone`; NULL on failure. */
const uint64_t *read_uints_into(struct reader *reader, msgpack_zone *zone, size_t max_length,
                                size_t *length);
struct reader read_array(struct reader *reader);
/* Reads an array of at most `max_length` numbers, and returns its length. */
size_t read_uints(struct reader *reader, uint64_t *values, size_t max_length);

#endif
