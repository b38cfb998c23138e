#include "client/src/base/spares.h"

#include "client/src/base/lock.h"

#define LEAST_SPARE_BYTES (32 * KIB) /* malloc reuses smaller blocks by itself */

static struct buffer remove_at(struct spares *spares, size_t index)
{
    struct buffer buffer = spares->buffers[index];
    memmove(&spares->buffers[index], &spares->buffers[index + 1],
            (--spares->count - index) * sizeof buffer);
    spares->bytes -= buffer.capacity;
    return buffer;
}

void spares_take_locked(struct spares *spares, struct buffer *buffer)
{
    if (buffer->capacity < LEAST_SPARE_BYTES || buffer->capacity > spares->budget) {
        buffer_deinit(buffer);
        return;
    }
    while (spares->count == MOST_SPARES || spares->bytes + buffer->capacity > spares->budget)
        free(remove_at(spares, 0).data);
    spares->buffers[spares->count++] = (struct buffer){buffer->data, .capacity = buffer->capacity};
    spares->bytes += buffer->capacity;
    *buffer = (struct buffer){0};
}

void spares_take(struct spares *spares, struct buffer *buffer)
{
    if (!spares || buffer->capacity < LEAST_SPARE_BYTES) {
        buffer_deinit(buffer);
        return;
    }
    library_lock();
    spares_take_locked(spares, buffer);
    library_unlock();
}

char *spares_fit(struct spares *spares, struct buffer *buffer, size_t size)
{
    if (!spares || size < LEAST_SPARE_BYTES || size <= buffer->capacity)
        return buffer_reserve(buffer, size);
    library_lock();
    spares_take_locked(spares, buffer);
    for (size_t i = spares->count; !buffer->data && i-- > 0;)
        if (size <= spares->buffers[i].capacity && size > spares->buffers[i].capacity / 2)
            *buffer = remove_at(spares, i);
    library_unlock();
    /* Stored chunks differ a little in size, and the next one should fit too. */
    return buffer_reserve(buffer, buffer->data || size > SIZE_MAX / 4 ? size : size + size / 16);
}

void spares_deinit(struct spares *spares)
{
    while (spares->count > 0)
        free(remove_at(spares, 0).data);
}
