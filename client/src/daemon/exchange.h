/*
 * Asks the daemon questions and waits for the answers. Questions about any number of files go in a
 * few pipelined messages, and are sent again if a worker or the daemon dies before answering.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/question.h"

#define UNANSWERED STATUS_AGAIN

struct query;
/* Receives an answer, which lasts for the call. If it is an error, the thread's cause is set. */
typedef int answer_handler(struct query *query, int status, struct bytes body);

struct query {
    struct source *source;
    struct question question;
    answer_handler *handler;
    void *context;
    struct node *parent; /* the node to cache the answer under; NULL if it is not cached */
    enum ask_mode mode;  /* the same for all queries in one exchange */
    bool wants_whole_catalog, takes_no_catalog;
    struct bytes key; /* the answer's cache key, if query_key cannot derive it */

    struct bytes newest_chunks; /* for the handler, if they came with the answer */
    int status;                 /* the file's failure, or what the handler returned */
    char *cause;                /* of a failure */
    struct node *answer;        /* a reference to the node that the handler made */
};

/* Encodes the query's question. "/a" becomes "a", so that both share one cached answer. */
void query_encode(struct buffer *out, const struct query *query);
/* Passes an answer to the handler, and records the outcome. */
void query_answer(struct query *query, const struct answer *answer);

/* Answers or fails each UNANSWERED query. Neighbours with the same source share a message. */
void exchange_queries(h5c_client *client, struct query *queries, size_t n_queries);
