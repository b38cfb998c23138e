#include "proto/util/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size)
{
    unsigned hash = (unsigned)hash_bytes(key, key_size);
    struct table_entry *entry = table_bucket(table, hash);
    while (entry && (entry->hash != hash || entry->key_size != key_size ||
                     (key_size > 0 && memcmp(entry->key, key, key_size) != 0)))
        entry = entry->next_in_bucket;
    return entry;
}

static void put_in_bucket(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = &table->buckets[entry->hash & (table->n_buckets - 1)];
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static bool grow(struct table *table)
{
    unsigned n_buckets = table->n_buckets ? 2 * table->n_buckets : TABLE_FIRST_BUCKETS;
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

bool table_add_hashed(struct table *table, struct table_entry *entry, unsigned hash)
{
    if (table->count == table->n_buckets && !grow(table))
        return false;
    entry->hash = hash;
    entry->previous = table->last;
    entry->next = NULL;
    *(table->last ? &table->last->next : &table->first) = entry;
    table->last = entry;
    table->count++;
    put_in_bucket(table, entry);
    return true;
}

bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size)
{
    entry->key = key;
    entry->key_size = (unsigned)key_size;
    return table_add_hashed(table, entry, (unsigned)hash_bytes(key, key_size));
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **link = &table->buckets[entry->hash & (table->n_buckets - 1)];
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
