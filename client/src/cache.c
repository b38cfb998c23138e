#include "client/src/cache.h"

#include <stdlib.h>

#include "client/src/process.h"

/* uthash's first buckets, which a node allocates with its first child. */
#define CHILD_TABLE_BYTES 640
/* A share of the buckets, and malloc's header. */
#define NODE_OVERHEAD_BYTES 32

void pool_init(struct pool *pool, size_t budget)
{
    *pool = (struct pool){.budget = budget};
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

static void make_newest(struct node *node)
{
    TAILQ_REMOVE(&node->pool->by_age, node, in_age);
    TAILQ_INSERT_TAIL(&node->pool->by_age, node, in_age);
}

static void discard(struct node *node);

static void discard_children(struct node *parent)
{
    while (parent->children.first)
        discard(CONTAINER_OF(parent->children.first, struct node, entry));
}

static void discard(struct node *node)
{
    if (node->parent) {
        table_remove(&node->parent->children, &node->entry);
        TAILQ_REMOVE(&node->pool->by_age, node, in_age);
        node->pool->bytes -= node->bytes;
        node->pool->n_nodes--;
        node->parent = NULL;
    }
    if (node->references == 0) {
        discard_children(node);
        node->destroy(node);
    }
}

static void evict(struct pool *pool)
{
    for (size_t in_use = 0; pool->bytes > pool->budget && in_use < pool->n_nodes;) {
        struct node *oldest = TAILQ_FIRST(&pool->by_age);
        if (oldest->references > 0) {
            make_newest(oldest);
            in_use++;
        } else {
            discard(oldest);
        }
    }
}

struct node *cache_find(struct node *parent, const void *key, size_t key_size)
{
    library_lock();
    struct table_entry *entry = table_find(&parent->children, key, key_size);
    struct node *node = entry ? CONTAINER_OF(entry, struct node, entry) : NULL;
    if (node) {
        node->references++;
        make_newest(node);
    }
    library_unlock();
    return node;
}

void cache_add(struct pool *pool, struct node *parent, struct node *node, const void *key,
               size_t key_size)
{
    library_lock();
    if (!parent->children.first)
        node->bytes += CHILD_TABLE_BYTES;
    if (!table_find(&parent->children, key, key_size) &&
        table_add(&parent->children, &node->entry, key, key_size)) {
        node->parent = parent;
        node->pool = pool;
        TAILQ_INSERT_TAIL(&pool->by_age, node, in_age);
        pool->bytes += node->bytes;
        pool->n_nodes++;
        /* Nodes in use may fill the pool. Then a look at each per addition would be quadratic. */
        if (pool->bytes > pool->budget && pool->bytes > pool->evict_above) {
            evict(pool);
            pool->evict_above = pool->bytes > pool->budget ? pool->bytes + pool->bytes / 8 : 0;
        }
    }
    library_unlock();
}

void cache_remove(struct node *node)
{
    library_lock();
    discard(node);
    library_unlock();
}

/* Also below nodes that stay alive, since their children's pools are about to go. */
static void discard_descendants(struct node *parent)
{
    while (parent->children.first) {
        struct node *child = CONTAINER_OF(parent->children.first, struct node, entry);
        discard_descendants(child);
        discard(child);
    }
}

void cache_remove_children(struct node *parent)
{
    library_lock();
    discard_descendants(parent);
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
    if (--node->references == 0 && !node->parent)
        discard(node);
    library_unlock();
}
