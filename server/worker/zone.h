/* Memory that is freed all at once, with its zone. These return NULL if there is none to be had. */
#ifndef WORKER_ZONE_H
#define WORKER_ZONE_H

#include <string.h>

#include "proto/wire/encoding.h"

#define ZONE_BYTES 512

/* It is zeroed. */
static inline void *zone_allocate(msgpack_zone *zone, size_t count, size_t size)
{
    bool possible = zone && count <= SIZE_MAX / 4 / size;
    void *memory = possible ? msgpack_zone_malloc(zone, count * size) : NULL;
    return memory ? memset(memory, 0, count * size) : NULL;
}

static inline const char *zone_text(msgpack_zone *zone, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = zone_allocate(zone, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

#endif
