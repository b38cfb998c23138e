/*
 * Eviction when more than three quarters of --memory are in use. In each round of the loop, the
 * user who holds the most loses a little, until enough is free: first open files, then answers. A
 * worker that stays large with no file open is replaced.
 */
#pragma once

#include "server/pool/pool.h"

enum memory_pressure {
    PRESSURE_NONE,
    PRESSURE_HIGH,   /* cached data reaches into the reserve */
    PRESSURE_URGENT, /* beyond --memory */
};

/* Lets the chunk caches have what everything else leaves. To be called at each tick. */
void reclaim_chunks(struct worker_pool *pool);
/* To be called after each round of the loop: enforces the fixed limits. Cheap if all is well. */
enum memory_pressure reclaim_assess(struct worker_pool *pool);
/* Frees a little memory. The caller repeats this while the pressure lasts. */
void reclaim_step(struct worker_pool *pool, enum memory_pressure pressure);
