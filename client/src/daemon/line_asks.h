/*
 * Decides when a connection gets a line, and which asks take it. A line is for a run of misses:
 * what the daemon has cached, it answers faster than a worker could.
 */
#pragma once

#include "client/src/daemon/connection.h"
#include "client/src/daemon/query.h"

/* Whether a line could answer this query, if it is asked alone. */
bool line_may_take(const struct query *query);
/* Answers or fails the query if a line can. Otherwise it stays UNANSWERED. */
void line_try(struct query *query);
/* Call once the daemon has answered such a query. A failure spoils the connection. */
int line_note_reply(struct connection *connection, uint64_t flags);
