/* When a reader's misses show that it is browsing a file, and which walk would serve it then. */
#pragma once

#include "client/src/daemon/exchange.h"

/* A query for a walk. Right after another query, it is carried out only if a worker must answer
 * that. */
struct query walk_query(struct source *source, const char *name, struct walk_scope scope);

/* Takes note of a query that has to go to the daemon. True, with `walk`, if a walk should go along.
 */
bool browsing_note_miss(const struct query *query, struct query *walk);
