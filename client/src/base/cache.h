/*
 * What the library remembers is a tree: files under a client, objects under a file, and chunk
 * addresses and decoded chunks under an object. A node that goes takes its children with it, so
 * nothing outlives the version of the file that it came from.
 *
 * Each node is charged to a pool, which evicts those that have gone unused the longest. A caller's
 * reference keeps a node alive and in place, unless somebody removes it on purpose.
 *
 * A warm read spends its time here on cache misses. So all nodes share one hash table, a use only
 * marks its node instead of moving it among others, and a node's latest children are fetched with
 * it.
 */
#pragma once

#include <sys/queue.h>

#include "proto/util/table.h"

struct cache_pool {
    TAILQ_HEAD(, node) by_age; /* in the order in which eviction will look at them */
    size_t bytes, budget, evict_above, n_nodes;
};

#define N_LATEST_CHILDREN 2 /* a dataset's layout and its profile */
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

    UT_hash_handle hh;
    struct node_key key;
    unsigned references; /* callers' only */
    bool was_used;       /* since eviction last looked */
    /* The children that were last wanted, latest first. */
    struct node *latest[N_LATEST_CHILDREN];
    unsigned latest_hashes[N_LATEST_CHILDREN];
};

void pool_init(struct cache_pool *pool, size_t budget);
/* Removes all its nodes, also those under a parent that has been removed but is still in use. */
void pool_deinit(struct cache_pool *pool);

/* The caller holds the first reference. `bytes` is the memory that `destroy` will free. */
void node_init(struct node *node, size_t bytes, void (*destroy)(struct node *));
/* A `destroy` for a node at the start of one allocation. */
void node_free(struct node *node);

/* Returns a new reference, or NULL. */
struct node *cache_find(struct node *parent, struct bytes name);
/*
 * Adds `node`, which owns the name, unless memory is short. It takes the caller's reference, and
 * returns one: to `node`, or to the child of that name that another thread has added meanwhile.
 */
struct node *cache_add(struct cache_pool *pool, struct node *parent, struct node *node,
                       struct bytes name);
/* Whether the node is still that parent's child. It counts as a use. */
bool cache_has_under(const struct node *parent, struct node *node);
/* Takes the node out of its parent. It keeps its children for as long as it is referenced. */
void cache_remove(struct node *node);
void node_ref(struct node *node);
/* Takes NULL. */
void node_unref(struct node *node);
