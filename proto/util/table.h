/* uthash behind a few functions, so that its macros expand once. Owners embed the entries. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
/* Each step along a bucket's chain is a cache miss, and uthash's default allows ten. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U
/* Precedes each add: uthash would double its buckets for the long chains that chance brings. */
#define HASH_BOUND_BUCKETS(head)                                                                   \
    ((head)                                                                                        \
         ? (void)((head)->hh.tbl->noexpand = HASH_COUNT(head) < (head)->hh.tbl->num_buckets / 2)   \
         : (void)0)

#include "proto/util/base.h"

struct table_entry {
    UT_hash_handle hh;
};

/* All zeros is an empty table, and an empty table holds no memory. */
struct table {
    struct table_entry *first;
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

static inline size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->first);
}

/* The entry that was added next, or NULL. */
static inline struct table_entry *table_next(const struct table_entry *entry)
{
    return entry->hh.next;
}

static inline struct table_entry *table_previous(const struct table_entry *entry)
{
    return entry->hh.prev;
}

/* The entry that was added last, or NULL. */
static inline struct table_entry *table_last(const struct table *table)
{
    return table->first ? (struct table_entry *)table->first->hh.tbl->tail : NULL;
}
