#include "proto/util/table.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

static struct table_entry **bucket_of(const struct table *table, const struct table_entry *entry)
{
    return &table->buckets[entry->hash & (table->n_buckets - 1)];
}

static void put_in_bucket(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static bool grow(struct table *table)
{
    uint32_t n_buckets = table->buckets ? 2 * table->n_buckets : TABLE_FIRST_BUCKETS;
    struct table_entry **buckets = n_buckets ? calloc(n_buckets, sizeof(void *)) : NULL;
    if (!buckets)
        return false;
    free(table->buckets);
    table->buckets = buckets;
    table->n_buckets = n_buckets;
    for (struct table_entry *entry = table->first; entry; entry = entry->next)
        put_in_bucket(table, entry);
    return true;
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size)
{
    uint32_t hash = (uint32_t)hash_bytes(key, key_size);
    struct table_entry *entry = table_match(table, hash, NULL);
    while (entry && (entry->key_size != key_size || memcmp(entry->key, key, key_size) != 0))
        entry = table_match(table, hash, entry);
    return entry;
}

bool table_add_hashed(struct table *table, struct table_entry *entry, uint32_t hash)
{
    /* Each step along a chain is a cache miss, so there is a bucket for every entry. */
    if (table->count == table->n_buckets && !grow(table))
        return false;
    entry->hash = hash;
    entry->next = NULL;
    entry->previous = table->last;
    *(table->last ? &table->last->next : &table->first) = entry;
    table->last = entry;
    table->count++;
    put_in_bucket(table, entry);
    return true;
}

bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size)
{
    entry->key = key;
    entry->key_size = (uint32_t)key_size;
    return table_add_hashed(table, entry, (uint32_t)hash_bytes(key, key_size));
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **link = bucket_of(table, entry);
    while (*link != entry)
        link = &(*link)->next_in_bucket;
    *link = entry->next_in_bucket;
    *(entry->previous ? &entry->previous->next : &table->first) = entry->next;
    *(entry->next ? &entry->next->previous : &table->last) = entry->previous;
    if (--table->count == 0)
        table_clear(table);
}

void table_clear(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}
