/* Growing bytes. A failure to grow is remembered, so a caller appends everything and checks once.
 */
#pragma once

#include "proto/util/vector.h"

/* All zeros is an empty one. */
struct buffer {
    char *data;
    size_t size, capacity;
    bool failed; /* out of memory */
};

void buffer_deinit(struct buffer *buffer);
/* Empties it, and gives back its memory if it has grown large. */
void buffer_reset(struct buffer *buffer);
/* Makes room for `size` more bytes and returns where they go, or NULL. Leaves `size` alone. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}
