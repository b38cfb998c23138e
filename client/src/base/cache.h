/*
 * The library's cache is a tree: files under a client, objects under a file, and chunk addresses
 * and decoded chunks under an object. Removing a node removes its children, so nothing outlives the
 * version of the file that it came from.
 *
 * Each node is charged to a pool, which evicts the least recently used. A caller's reference keeps
 * a node alive and cached, unless cache_remove is called.
 *
 * A warm read spends its time here on CPU cache misses. So all nodes share one hash table, a use
 * only marks its node instead of moving it in a list, and a node's latest children are prefetched
 * with it.
 */
#pragma once

#include <sys/queue.h>

#include "proto/util/table.h"

struct cache_pool {
    TAILQ_HEAD(, node) by_age; /* in the order in which eviction will examine them */
    size_t bytes, budget, evict_above, n_nodes;
};

#define N_LATEST_CHILDREN 2 /* a dataset's layout and its details */
#define KEY_BYTES(key) ((struct bytes){(const char *)&(key), sizeof(key)})

struct node_key {
    struct node *parent; /* NULL once removed */
    struct bytes name;
};

struct node {
    LIST_HEAD(, node) children;
    LIST_ENTRY(node) in_parent;
    TAILQ_ENTRY(node) in_age;
    struct cache_pool *pool;
    void (*destroy)(struct node *node); /* called under the library's lock */
    size_t bytes;

    struct table_entry entry;
    struct node_key key;
    unsigned references; /* held by callers; the parent holds none */
    bool was_used;       /* since eviction last examined the node */
    /* The most recently used children, latest first. */
    struct node *latest[N_LATEST_CHILDREN];
    unsigned latest_hashes[N_LATEST_CHILDREN];
};

void pool_init(struct cache_pool *pool, size_t budget);
/* Removes all the pool's nodes, even those whose parent was removed but is still in use. */
void pool_deinit(struct cache_pool *pool);

/* The caller holds the first reference. `bytes` is the memory that `destroy` will free. */
void node_init(struct node *node, size_t bytes, void (*destroy)(struct node *));
/* A `destroy` for a node at the start of one allocation. */
void node_free(struct node *node);

/* Returns a new reference, or NULL. */
struct node *cache_find(struct node *parent, struct bytes name);
/* Adds `node`, which must own the bytes of `name`, unless memory is short. Takes over the caller's
 * reference, and returns one: to `node`, or to a same-named child that another thread has added. */
struct node *cache_add(struct cache_pool *pool, struct node *parent, struct node *node,
                       struct bytes name);
/* Whether the node is still that parent's child. Marks the node as used. */
bool cache_has_under(const struct node *parent, struct node *node);
/* Takes the node out of its parent. It keeps its children for as long as it is referenced. */
void cache_remove(struct node *node);
void node_ref(struct node *node);
/* Accepts NULL. */
void node_unref(struct node *node);
