/* Memory that is freed all at once, with its zone. In a worker, these calls never return NULL. */
#pragma once

#include "server/worker/runtime/memory_limit.h"

static inline msgpack_zone *zone_new(void)
{
    return memory_require(msgpack_zone_new(512));
}

/* Returns zeroed memory. */
static inline void *zone_allocate(msgpack_zone *zone, size_t count, size_t size)
{
    void *memory = count <= SIZE_MAX / 4 / size ? msgpack_zone_malloc(zone, count * size) : NULL;
    return memset(memory_require(memory), 0, count * size);
}

static inline char *zone_text(msgpack_zone *zone, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(zone_allocate(zone, size, 1), text, size);
}

static inline struct bytes zone_bytes(msgpack_zone *zone, struct bytes bytes)
{
    return (struct bytes){memcpy(zone_allocate(zone, bytes.size, 1), bytes.data, bytes.size),
                          bytes.size};
}
