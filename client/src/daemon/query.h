/* A query is a question about one source, with what is to become of its answer. */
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
/* Records a failure, with the thread's cause. */
void query_fail(struct query *query, int status);
/* Fills in all of an ask but its questions, and has the source get a descriptor to lend. */
int query_prepare_ask(const struct query *query, struct ask *ask);
/* Call when a reply shows that the ask's copy of the descriptor is closed. */
void query_note_closed(const struct query *query);
