#include "proto/util/buffer.h"

#include <errno.h>

#define KEPT_BYTES (256 * KIB)
#define LEAST_GROWTH_BYTES 256

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size, bool *failed)
{
    void *memory;
    memcpy(&memory, items, sizeof memory);
    size_t grown =
        MAX(wanted, *capacity + *capacity / 2 + divide_up(LEAST_GROWTH_BYTES, item_size));
    memory = *failed ? NULL : reallocarray(memory, grown, item_size);
    *failed = !memory;
    if (memory) {
        memcpy(items, &memory, sizeof memory);
        *capacity = grown;
    }
    return memory;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_reset(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_BYTES)
        buffer_deinit(buffer);
    buffer->size = 0;
    buffer->failed = false;
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    buffer->failed |= size > SIZE_MAX / 4;
    if (!buffer->failed && (!buffer->data || size > buffer->capacity - buffer->size))
        vector_grow(&buffer->data, &buffer->capacity, buffer->size + size, 1, &buffer->failed);
    return buffer->failed ? NULL : buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *end = size ? buffer_reserve(buffer, size) : NULL;
    if (end) {
        memmove(end, data, size);
        buffer->size += size;
    }
}

int bytes_write(int fd, struct bytes bytes)
{
    for (ssize_t n; bytes.size > 0; bytes = (struct bytes){bytes.data + n, bytes.size - (size_t)n})
        if ((n = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size))) < 0)
            return errno;
    return 0;
}
