/*
 * A hash table that keeps the order of additions. Entries live in their owners, so only the
 * buckets are allocated, and running out of memory is an ordinary result.
 */
#pragma once

#include "proto/util/base.h"

#define TABLE_FIRST_BUCKETS 32

struct table_entry {
    struct table_entry *next, *previous;
    const void *key;
    struct table_entry *next_in_bucket;
    uint32_t hash, key_size;
};

/* All zeros is an empty table, and an empty table holds no memory. */
struct table {
    struct table_entry *first, *last, **buckets;
    uint32_t count, n_buckets;
};

uint64_t hash_bytes(const void *data, size_t size);

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size);
/* The key must last as long as the entry is in the table. False if memory ran out. */
bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size);
void table_remove(struct table *table, struct table_entry *entry);
/* Empties it, without touching the entries. */
void table_clear(struct table *table);

/* These two are for keys that are not one run of bytes: the owner hashes and compares them. */
bool table_add_hashed(struct table *table, struct table_entry *entry, uint32_t hash);

/* The next entry with that hash, or with a NULL `after` the first. */
static inline struct table_entry *table_match(const struct table *table, uint32_t hash,
                                              const struct table_entry *after)
{
    if (!table->buckets)
        return NULL;
    struct table_entry *entry =
        after ? after->next_in_bucket : table->buckets[hash & (table->n_buckets - 1)];
    while (entry && entry->hash != hash)
        entry = entry->next_in_bucket;
    return entry;
}

static inline size_t table_count(const struct table *table)
{
    return table->count;
}

/* The entry that was added next, or NULL. */
static inline struct table_entry *table_next(const struct table_entry *entry)
{
    return entry->next;
}

static inline struct table_entry *table_previous(const struct table_entry *entry)
{
    return entry->previous;
}

/* The entry that was added last, or NULL. */
static inline struct table_entry *table_last(const struct table *table)
{
    return table->last;
}
