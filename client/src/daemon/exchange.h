/*
 * All that the library says to the daemon. Questions about any number of files go in a few
 * pipelined messages, and are sent again if a worker or the daemon dies under them.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/question.h"

#define UNANSWERED STATUS_AGAIN

struct query;
/* Gets an answer, which lasts for the call. If it is an error, the thread's cause is set. */
typedef int answer_handler(struct query *query, int status, struct bytes body);

struct query {
    struct source *source;
    struct question question;
    answer_handler *handler;
    void *context;
    struct node *parent; /* under which the answer is cached; NULL for data, which is not */
    enum ask_mode mode;  /* the same for all queries that are settled together */
    bool wants_whole_catalog, takes_no_catalog;
    struct bytes key; /* for its answer in the cache, if the question does not tell */

    struct bytes newest_chunks; /* for the handler, if they came with the answer */
    int status;                 /* the file's failure, or what the handler returned */
    char *cause;                /* of a failure */
    struct node *answer;        /* a reference to what the handler made of it */
};

/* Encodes the query's question. "/a" and "a" become one, so that they share the daemon's cached
 * answer. */
void query_encode(struct buffer *out, const struct query *query);
/* Passes an answer to the handler, and records the outcome. */
void query_answer(struct query *query, const struct answer *answer);

/* Settles the queries that are UNANSWERED. Neighbours with the same source share a message. */
void exchange_queries(h5c_client *client, struct query *queries, size_t n_queries);
