#include "proto/wire/ring.h"

#include <errno.h>

static void copy_in(struct ring *ring, uint32_t position, const void *data, size_t size)
{
    size_t at = position % RING_BYTES, first = MIN(size, RING_BYTES - at);
    memcpy(ring->bytes + at, data, first);
    memcpy(ring->bytes, (const char *)data + first, size - first);
}

static void copy_out(const struct ring *ring, uint32_t position, void *data, size_t size)
{
    size_t at = position % RING_BYTES, first = MIN(size, RING_BYTES - at);
    memcpy(data, ring->bytes + at, first);
    memcpy((char *)data + first, ring->bytes, size - first);
}

bool ring_put(struct ring *ring, struct bytes record)
{
    uint32_t position = ring->n_written, size = (uint32_t)record.size;
    if (record.size == 0 || ring_used(ring) + sizeof size + record.size > RING_BYTES)
        return false;
    copy_in(ring, position, &size, sizeof size);
    copy_in(ring, position + sizeof size, record.data, size);
    ring->n_written = position + sizeof size + size;
    return true;
}

int ring_take(struct ring *ring, struct buffer *record)
{
    uint32_t position = ring->n_taken, size;
    size_t used = ring_used(ring);
    if (used == 0)
        return 0;
    copy_out(ring, position, &size, sizeof size);
    if (size == 0 || sizeof size + (size_t)size > used)
        return -EPROTO;
    buffer_reset(record);
    char *room = buffer_reserve(record, size);
    if (!room)
        return -ENOMEM;
    copy_out(ring, position + sizeof size, room, size);
    record->size = size;
    ring->n_taken = position + sizeof size + size;
    return 1;
}
