/*
 * The one way to get an answer about a file: from the library's cache, else from the file's bundle
 * or the extras that came unasked, else from the daemon's tables or the file's catalog, else from
 * the daemon. Equal questions are asked once.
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
    PART_CATALOG, /* under a file */
    PART_BUNDLE,  /* likewise */
    PART_LISTING, /* plus the h5c_order */
};

/* Settles every query, and returns the first failure's status and cause. */
int answers_obtain(h5c_client *client, struct query *queries, size_t n_queries);
/* Frees what that has left in them. */
void answers_release(struct query *queries, size_t n_queries);
/* Both for one query. It takes the reference, which is NULL after a failure. */
int answer_obtain(struct query query, struct node **answer);

/* Gets most answers about the file in one message, for later queries to find. With 0, all that fit.
 */
int answers_fetch_bundle(struct source *source, uint64_t most_answers);

/* The query's status, with its cause made the thread's. */
int query_outcome(const struct query *query);
/* What the answer to a question about a page is cached under. */
struct part_key query_part_key(const struct query *query);
/* For handlers: caches `node`, which owns the key, and makes it the query's answer. */
void query_keep(struct query *query, struct node *node, struct bytes key);
