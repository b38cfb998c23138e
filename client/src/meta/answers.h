/*
 * The one way to get an answer about a file: from the library's cache, else from the file's
 * catalogs, else from the daemon's record tables, else by a question to the daemon. Equal ones are
 * asked once.
 */
#pragma once

#include "client/src/daemon/exchange.h"

typedef VECTOR(struct query) query_vector;

/* The key of a node that has no name. No name equals one, since it has NULs. */
struct part_key {
    uint64_t kind, number;
};

enum part_kind {
    PART_CHUNK_PAGE,
    PART_DECODED_CHUNK,
    PART_LISTING, /* plus the h5c_order */
};

/* Settles every query, and returns the first failure's status and cause. */
int answers_obtain(h5c_client *client, struct query *queries, size_t n_queries);
/* Frees the answers and causes that answers_obtain has left in the queries. */
void answers_release(struct query *queries, size_t n_queries);
/* Settles one query. `*answer` gets the reference to its answer, or NULL after a failure. */
int answer_obtain(struct query query, struct node **answer);

/* The query's status, with its cause made the thread's. */
int query_outcome(const struct query *query);
/* What the query's answer is cached under. The key may lie in `room`. */
struct bytes query_key(const struct query *query, struct part_key *room);
/* For handlers: caches `node`, which owns the key, and makes it the query's answer. */
void query_keep(struct query *query, struct node *node, struct bytes key);
