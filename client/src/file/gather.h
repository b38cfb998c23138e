/*
 * Fetches many pieces of one file with few system calls. Near neighbours share a read. Scattered
 * ones are copied out of a mapping by the kernel, which answers a truncated file with an error
 * where our own loads would get SIGBUS.
 */
#pragma once

#include "client/src/decode/converter.h"
#include "client/src/file/source.h"

/* Evenly spaced elements. Steps are in bytes. */
struct piece {
    uint64_t offset, from_step;
    char *to;
    size_t to_step, count;
    const struct converter *converter;
};

/* Set `source`, which has its descriptor, and leave the rest zero. */
struct gather {
    struct source *source;
    struct gather_queue *queue;
};

/* The piece has arrived once gather_flush succeeds. */
int gather_add(struct gather *gather, struct piece piece);
/* After a flush, `source` may be changed. */
int gather_flush(struct gather *gather);
/* Flushes unless `status` is a failure, frees the gather, and returns the outcome. */
int gather_finish(struct gather *gather, int status);
