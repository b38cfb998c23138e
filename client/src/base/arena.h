/* Memory that is freed all at once. All zeros is an empty arena. */
#pragma once

#include <string.h>

#include "proto/model/values.h"

struct arena {
    msgpack_zone *zone;
};

/* NULL if memory ran out. */
static inline msgpack_zone *arena_zone(struct arena *arena)
{
    if (!arena->zone)
        arena->zone = msgpack_zone_new(1024);
    return arena->zone;
}

/* Aligned for any type; NULL if memory ran out. */
static inline void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX / 2 ||
        !arena_zone(arena))
        return NULL;
    char *memory = msgpack_zone_malloc_no_align(arena->zone, total + HEAP_ALIGNMENT);
    return memory ? memory + (-(uintptr_t)memory % HEAP_ALIGNMENT) : NULL;
}

static inline void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_allocate(arena, size, 1);
    return copy && size ? memcpy(copy, data, size) : copy;
}

static inline void arena_free(struct arena *arena)
{
    msgpack_zone_free(arena->zone);
    arena->zone = NULL;
}
