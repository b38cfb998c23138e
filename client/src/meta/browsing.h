/* Detects from a reader's misses that it is browsing a file, and chooses a walk to help it. */
#pragma once

#include "client/src/daemon/exchange.h"

/* A query for a walk. Right after another query, it runs only if that query needs a worker. */
struct query walk_query(struct source *source, const char *name, struct walk_scope scope);

/* Records a query that must go to the daemon. True, with `*walk` set, if a walk should follow. */
bool browsing_note_miss(const struct query *query, struct query *walk);
