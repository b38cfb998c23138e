/*
 * Asks the daemon questions and waits for the answers. Questions about any number of files go in a
 * few pipelined messages, and are sent again if a worker or the daemon dies before answering.
 */
#pragma once

#include "client/src/daemon/query.h"

/* Answers or fails each UNANSWERED query. Neighbours with the same source share a message. */
void exchange_queries(h5c_client *client, struct query *queries, size_t n_queries);
