/* Puts questions about any number of files to the daemon, in a few pipelined messages. */
#ifndef CLIENT_DAEMON_EXCHANGE_H
#define CLIENT_DAEMON_EXCHANGE_H

#include "client/src/file/source.h"
#include "proto/rpc/question.h"

struct query {
    struct source *source;
    struct question question;
    void *subject, *results; /* the handler's own */
    size_t n_results;
    int status; /* the outcome: the file's failure, or what the handler returned */
};

/* Encodes its question. "/a" and "a" become one, so that they share the daemon's cached answer. */
void query_encode(struct buffer *out, const struct query *query);

/* Gets each answer, which lasts for the call. If it is an error, the thread's cause is set. */
typedef int answer_handler(struct query *query, int status, struct bytes body);

/*
 * Settles every query, and returns the first failure's status and cause. Neighbours with the same
 * source share a message.
 */
int ask_all(h5c_client *client, struct query *queries, size_t n_queries, answer_handler *handler);

#endif
