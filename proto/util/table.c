#include "proto/util/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size)
{
    struct table_entry *found = NULL;
    unsigned hash = (unsigned)hash_bytes(key, key_size);
    HASH_FIND_BYHASHVALUE(hh, table->first, key, key_size, hash, found);
    return found;
}

bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t key_size)
{
    unsigned hash = (unsigned)hash_bytes(key, key_size);
    HASH_BOUND_BUCKETS(table->first);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->first, key, key_size, hash, entry);
    return entry->hh.tbl != NULL;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    HASH_DELETE(hh, table->first, entry);
}

void table_clear(struct table *table)
{
    HASH_CLEAR(hh, table->first);
}
