/* A growing byte array. A failure to grow is remembered, so callers append and check once. */
#pragma once

#include "proto/util/vector.h"

/* All zeros is an empty buffer. */
struct buffer {
    char *data;
    size_t size, capacity;
    bool failed; /* out of memory */
};

void buffer_deinit(struct buffer *buffer);
/* Empties the buffer, and frees its memory if it has grown large. */
void buffer_reset(struct buffer *buffer);
/* Makes room for `size` more bytes and returns where they go, or NULL. Appends nothing. */
char *buffer_reserve(struct buffer *buffer, size_t size);
/* `data` may lie in the buffer's own spare room, if no growth is needed. */
void buffer_append(struct buffer *buffer, const void *data, size_t size);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

/* Writes all of the bytes. Returns 0 or an errno. */
int bytes_write(int fd, struct bytes bytes);
