/*
 * Memory for the struct of libhdf5's metadata cache, which every H5Fopen allocates and clears.
 * Nearly all of it is a hash table of half a MiB, and few of its slots are ever used. So it gets
 * fresh pages of its own, which need no clearing and cost nothing until they are touched.
 * Everything stays correct where this has no effect.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLES_PER_MAPPING 4

/* Call before and after H5Fopen. */
void cache_tables_expect(bool is_expected);
/* Notes that the file opened last has metadata at this address, and so uses that slot. */
void cache_tables_note_use(uint64_t address);
/* Touches a page that the next file is likely to need, while no reader waits. False if none is
 * left. */
bool cache_tables_prepare(void);

/* For the allocator: the table that is expected, or NULL; and false for other memory. */
void *cache_table_allocate(size_t size);
bool cache_table_free(void *memory);
