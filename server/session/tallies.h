/* What readers count in their shared pages. They can write anything there, at any time. */
#ifndef SERVER_SESSION_TALLIES_H
#define SERVER_SESSION_TALLIES_H

#include "server/session/session.h"

/* Moves the hits that a reader has counted on each file into the cache's versions. */
void tallies_collect(struct session *session);
/* For the sessions that `viewer` may see, or with NULL for all. */
void tallies_collect_all(struct sessions *sessions, const struct user *viewer);
void tallies_add_counts(uint64_t totals[N_READER_COUNTERS], const struct counter_page *page);

#endif
