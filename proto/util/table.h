/*
 * A hash table that keeps the order of insertion. Owners embed the entries. It is our own because
 * the tables that both Debian and conda-forge ship abort when memory runs out, or cannot free.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "proto/util/base.h"

#define TABLE_FIRST_BUCKETS 8

struct table_entry {
    struct table_entry *next_in_bucket;
    const void *key;
    unsigned hash, key_size;
    struct table_entry *previous, *next;
};

/* All zeros is an empty table, and an empty table holds no memory. */
struct table {
    struct table_entry *first, *last, **buckets;
    unsigned count, n_buckets;
};

uint64_t hash_bytes(const void *data, size_t size);

/* 0 for NULL. */
static inline uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size);
/* The key must last as long as the entry is in the table. False if memory ran out. */
bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size);
void table_remove(struct table *table, struct table_entry *entry);
/* Empties the table, without touching the entries. */
void table_clear(struct table *table);

/* These two are for an owner that hashes and compares keys itself. */
bool table_add_hashed(struct table *table, struct table_entry *entry, unsigned hash);

static inline struct table_entry *table_bucket(const struct table *table, unsigned hash)
{
    return table->count > 0 ? table->buckets[hash & (table->n_buckets - 1)] : NULL;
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
