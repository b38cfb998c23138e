#include "client/src/base/cache.h"

#include <stdlib.h>

#include "client/src/base/lock.h"

/* A share of the buckets, and malloc's header. */
#define NODE_OVERHEAD_BYTES 48
#define PREFETCHED_LINES 9

static struct table all_nodes;

static bool keys_equal(const struct node_key *a, const struct node_key *b)
{
    return a->parent == b->parent && a->name.size == b->name.size &&
           memcmp(a->name.data, b->name.data, a->name.size) == 0;
}

static unsigned hash_of(const struct node_key *key)
{
    uint64_t parts[] = {hash_bytes(key->name.data, key->name.size), (uintptr_t)key->parent};
    return (unsigned)hash_bytes(parts, sizeof parts);
}

static void note_latest(struct node *child)
{
    struct node *parent = child->key.parent;
    for (size_t i = N_LATEST_CHILDREN - 1; i > 0; i--) {
        parent->latest[i] = parent->latest[i - 1];
        parent->latest_hashes[i] = parent->latest_hashes[i - 1];
    }
    parent->latest[0] = child;
    parent->latest_hashes[0] = child->entry.hash;
}

/* Fetches the node's key and its owner's fields at once, rather than one miss after another. */
static void prefetch(const struct table_entry *entry)
{
    for (size_t i = 0; i < PREFETCHED_LINES; i++)
        __builtin_prefetch((const char *)entry + CACHE_LINE_BYTES * i);
}

static struct node *look_up(const struct node_key *key, unsigned hash)
{
    for (size_t i = 0; i < N_LATEST_CHILDREN; i++) {
        struct node *child = key->parent->latest[i];
        if (!child || key->parent->latest_hashes[i] != hash)
            continue;
        prefetch(&child->entry);
        if (keys_equal(&child->key, key))
            return child;
    }
    for (struct table_entry *entry = table_bucket(&all_nodes, hash); entry;
         entry = entry->next_in_bucket) {
        prefetch(entry);
        struct node *node = CONTAINER_OF(entry, struct node, entry);
        if (entry->hash == hash && keys_equal(&node->key, key)) {
            note_latest(node);
            return node;
        }
    }
    return NULL;
}

void pool_init(struct cache_pool *pool, size_t budget)
{
    *pool = (struct cache_pool){.budget = budget};
    TAILQ_INIT(&pool->by_age);
}

void node_init(struct node *node, size_t bytes, void (*destroy)(struct node *))
{
    *node =
        (struct node){.destroy = destroy, .bytes = bytes + NODE_OVERHEAD_BYTES, .references = 1};
}

void node_free(struct node *node)
{
    free(node);
}

static void detach(struct node *node)
{
    if (!node->key.parent)
        return;
    table_remove(&all_nodes, &node->entry);
    LIST_REMOVE(node, in_parent);
    for (size_t i = 0; i < N_LATEST_CHILDREN; i++)
        if (node->key.parent->latest[i] == node)
            node->key.parent->latest[i] = NULL;
    TAILQ_REMOVE(&node->pool->by_age, node, in_age);
    node->pool->bytes -= node->bytes;
    node->pool->n_nodes--;
    node->key.parent = NULL;
}

static void discard(struct node *node)
{
    detach(node);
    if (node->references > 0)
        return;
    for (struct node *child = LIST_FIRST(&node->children), *next; child; child = next) {
        next = LIST_NEXT(child, in_parent);
        discard(child);
    }
    node->destroy(node);
}

static void evict(struct cache_pool *pool)
{
    for (size_t n_spared = 0; pool->bytes > pool->budget && n_spared < 2 * pool->n_nodes;) {
        struct node *oldest = TAILQ_FIRST(&pool->by_age);
        if (oldest->references == 0 && !oldest->was_used) {
            discard(oldest);
            continue;
        }
        oldest->was_used = false;
        TAILQ_REMOVE(&pool->by_age, oldest, in_age);
        TAILQ_INSERT_TAIL(&pool->by_age, oldest, in_age);
        n_spared++;
    }
}

struct node *cache_find(struct node *parent, struct bytes name)
{
    struct node_key key = {parent, name};
    unsigned hash = hash_of(&key);
    library_lock();
    struct node *node = look_up(&key, hash);
    if (node) {
        node->references++;
        node->was_used = true;
    }
    library_unlock();
    return node;
}

static bool attach(struct cache_pool *pool, struct node *node, const struct node_key *key,
                   unsigned hash)
{
    if (!table_add_hashed(&all_nodes, &node->entry, hash))
        return false;
    node->key = *key;
    LIST_INSERT_HEAD(&key->parent->children, node, in_parent);
    TAILQ_INSERT_TAIL(&pool->by_age, node, in_age);
    note_latest(node);
    node->pool = pool;
    pool->bytes += node->bytes;
    pool->n_nodes++;
    return true;
}

struct node *cache_add(struct cache_pool *pool, struct node *parent, struct node *node,
                       struct bytes name)
{
    struct node_key key = {parent, name};
    unsigned hash = hash_of(&key);
    library_lock();
    struct node *existing = look_up(&key, hash);
    if (existing) {
        existing->references++;
    } else if (attach(pool, node, &key, hash) &&
               pool->bytes > MAX(pool->budget, pool->evict_above)) {
        evict(pool);
        /* If referenced nodes fill the pool, back off: a scan per addition would be quadratic. */
        pool->evict_above = pool->bytes > pool->budget ? pool->bytes + pool->bytes / 8 : 0;
    }
    library_unlock();
    if (existing)
        node_unref(node);
    return existing ? existing : node;
}

bool cache_has_under(const struct node *parent, struct node *node)
{
    library_lock();
    bool has = node->key.parent == parent;
    node->was_used = true;
    library_unlock();
    return has;
}

void cache_remove(struct node *node)
{
    library_lock();
    discard(node);
    library_unlock();
}

void pool_deinit(struct cache_pool *pool)
{
    library_lock();
    while (!TAILQ_EMPTY(&pool->by_age))
        discard(TAILQ_FIRST(&pool->by_age)); /* NOLINT(*.Malloc): discard unlinks the node */
    library_unlock();
}

void node_ref(struct node *node)
{
    library_lock();
    node->references++;
    library_unlock();
}

void node_unref(struct node *node)
{
    if (!node)
        return;
    library_lock();
    if (--node->references == 0 && !node->key.parent)
        discard(node);
    library_unlock();
}
