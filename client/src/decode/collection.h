/*
 * A collection is one block of a file's global heap: a header, and then objects, each behind a
 * header of its own with its index and size. This parser finds the objects from successive windows
 * of the collection's bytes, so that a large collection need not be in memory.
 *
 * The parser accepts only what every version of libhdf5 reads alike. Anything else gives
 * STATUS_SERVE, which leaves it to libhdf5 to say what is wrong.
 */
#pragma once

#include "proto/model/status.h"
#include "proto/util/vector.h"

#define COLLECTION_MIN_BYTES (4 * KIB)

struct heap_object {
    uint32_t offset, size; /* from the start of the collection; offset 0 if there is none */
};

struct collection {
    unsigned length_size;
    uint32_t size;
    uint32_t scanned; /* where the next header is; `size` once all objects are known */
    VECTOR(struct heap_object) objects; /* by index */
};

/* A little-endian number of up to 8 bytes. */
static inline uint64_t little_endian_at(const char *bytes, unsigned size)
{
    uint64_t number = 0;
    while (size-- > 0)
        number = number << 8 | (unsigned char)bytes[size];
    return number;
}

/* `start` is the collection's first bytes, and `room` its maximum size. Always deinit it. */
int collection_init(struct collection *collection, unsigned length_size, struct bytes start,
                    uint64_t room);
/* Parses the headers in `window`, which holds the collection's bytes from `scanned` on. */
int collection_scan(struct collection *collection, struct bytes window);
void collection_deinit(struct collection *collection);

/* The object's offset, or 0 if there is none with this index and exactly this size. */
uint32_t collection_find(const struct collection *collection, uint64_t index, uint64_t size);
