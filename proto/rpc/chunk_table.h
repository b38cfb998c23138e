/*
 * The chunk cache as readers and the daemon share it: one sparse file in memory. Its start is a
 * mapped index, and each chunk has pages of its own behind that, which are only read and written by
 * system calls. docs/protocol.md has the format.
 *
 * Nobody takes a lock, and anybody may be stopped or killed at any instant. Three rules allow that:
 * - A page of the file is used once only, so a writer that wakes up late overwrites nothing.
 * - Pages are freed only after their slot has been emptied, so a copy is whole if its slot has not
 *   changed meanwhile.
 * - A slot's check covers the key and the pages, so a slot with two writers' words matches no key.
 */
#pragma once

#include <stdatomic.h>

#include "proto/model/stamp.h"
#include "proto/rpc/record.h"

#define CHUNK_PAGE_BYTES (4 * KIB)
#define CHUNK_SLOTS_PER_SET 8
#define MOST_CHUNK_SLOTS (1 << 20)

/* A slot's `extent` is 0, or these flags over the first page and the number of pages. */
#define EXTENT_IS_WRITTEN (UINT64_C(1) << 63)
#define EXTENT_IS_PATH (UINT64_C(1) << 62) /* it holds a struct path_note, and not a chunk */
#define EXTENT_LENGTH_BITS 20
#define CHUNK_TABLE_PAGES (UINT64_C(1) << 42)

struct chunk_slot {
    _Atomic uint64_t extent, check;
    _Atomic uint32_t second_check;
    _Atomic uint32_t used_at; /* by the header's `clock` */
    _Atomic uint32_t file, version;
};

struct chunk_header {
    /* Set by the daemon. */
    _Atomic int64_t lease;       /* the monotonic time until which it vouches for the cache */
    _Atomic int64_t limit;       /* in pages */
    _Atomic uint64_t first_open; /* no new chunk may lie before this page */
    /* Set by everybody. */
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t next_page;
    _Atomic int64_t n_pages;    /* in use; the daemon corrects it */
    _Atomic uint32_t clock;     /* counts misses */
    _Atomic uint32_t hit_at;    /* the clock at the last hit */
    _Atomic uint32_t hand;      /* where the search for a chunk to evict goes on */
    _Atomic uint32_t is_in_use; /* the daemon clears it now and then */
};

/* One process's view. `fd` and `n_slots` are its own, so nothing that is shared can mislead it. */
struct chunk_table {
    int fd;
    size_t n_slots;
    struct chunk_header *header;
    struct chunk_slot *slots;
    _Atomic uint64_t *refusals; /* two for each slot: chunks that were lately not admitted */
};

/* Hashes by which the daemon finds the chunks of a file. A collision only drops too many. */
struct chunk_origin {
    uint32_t file, version;
};

struct chunk_key {
    struct record_key record;
    struct chunk_origin origin;
};

/* Tells the daemon where to look for a change to a file. */
struct path_note {
    struct stamp stamp;
    char path[CHUNK_PAGE_BYTES - sizeof(struct stamp)];
};

struct page_range {
    uint64_t first, count;
};

static inline struct page_range extent_pages(uint64_t extent)
{
    return (struct page_range){extent >> EXTENT_LENGTH_BITS & (CHUNK_TABLE_PAGES - 1),
                               extent & ((1 << EXTENT_LENGTH_BITS) - 1)};
}

/* Whether one reading of the header's clock is before another. The clock wraps. */
static inline bool clock_is_before(uint32_t earlier, uint32_t later)
{
    return (int32_t)(earlier - later) < 0;
}

struct chunk_origin chunk_origin_of(const struct stamp *stamp);

/* The size of an index with about that many slots, in whole pages. */
size_t chunk_index_bytes(size_t n_slots);
/* The index must have two pages or more. */
struct chunk_table chunk_table_at(int fd, void *index, size_t index_bytes);

bool chunk_table_has(const struct chunk_table *table, const struct chunk_key *key);
/* Copies `size` bytes of a chunk, from `offset` on. If it fails, `to` may hold anything. */
bool chunk_table_read(const struct chunk_table *table, const struct chunk_key *key, char *to,
                      size_t offset, size_t size);

enum admission {
    ADMIT_IF_ROOM,
    ADMIT_IF_SEEN, /* not at first sight: it is part of a pass over more than fits */
    ADMIT_PATH,
};

/*
 * Makes room for a chunk of `size` bytes that was missed, or returns false. A full cache evicts
 * only what has lain unused while the newcomer was missed several times. So epochs over more data
 * than fits keep hitting the same part, where LRU would evict each chunk just before its next use.
 */
bool chunk_table_admit(const struct chunk_table *table, const struct chunk_key *key, size_t size,
                       enum admission admission, uint64_t *n_evicted);
/* Adds an admitted chunk. False if another process was in the way. */
bool chunk_table_put(const struct chunk_table *table, const struct chunk_key *key,
                     struct bytes content, bool is_path);
/* Empties the slot and frees its pages, unless it no longer has that extent. */
bool chunk_table_remove(const struct chunk_table *table, struct chunk_slot *slot, uint64_t extent);
void chunk_table_free_pages(const struct chunk_table *table, struct page_range pages);
