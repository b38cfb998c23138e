/*
 * The one way to get an answer about a file: from the library's cache, else from the file's
 * catalogs, else from the daemon's record tables, else by asking the daemon. Equal questions are
 * asked only once.
 */
#pragma once

#include "client/src/daemon/exchange.h"

typedef VECTOR(struct query) query_vector;

/* The cache key of a node that has no name. It contains NULs, so it cannot equal a name. */
struct part_key {
    uint64_t kind, number;
};

enum part_kind {
    PART_CHUNK_PAGE,
    PART_DECODED_CHUNK,
    PART_LISTING, /* plus the h5c_order */
};

/* Gives every query an answer or a failure, and returns the first failure's status and cause. */
int answers_obtain(h5c_client *client, struct query *queries, size_t n_queries);
/* Frees the answers and causes that answers_obtain has left in the queries. */
void answers_release(struct query *queries, size_t n_queries);
/* answers_obtain for one query. `*answer` gets a reference to the answer, or NULL on failure. */
int answer_obtain(struct query query, struct node **answer);

/* Returns the query's status, and after a failure sets the thread's cause to the query's. */
int query_outcome(const struct query *query);
/* What the query's answer is cached under. The key may lie in `room`. */
struct bytes query_key(const struct query *query, struct part_key *room);
/* For handlers: caches `node`, which owns the key, and makes it the query's answer. */
void query_keep(struct query *query, struct node *node, struct bytes key);

/* A node of `size` bytes for a parsed answer, which owns a zone. NULL if memory ran out. */
void *answer_node_new(size_t size, size_t zone_bytes);

static inline msgpack_zone *answer_zone(const struct node *node)
{
    return (msgpack_zone *)node - 1;
}
