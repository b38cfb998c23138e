/* Moves the hits that readers have counted on each file into the cache's versions. */
#ifndef SERVER_TALLIES_H
#define SERVER_TALLIES_H

struct connection;
struct daemon;
struct user;

void tallies_collect(struct connection *connection);
/* Those that `viewer` may see, or with NULL everybody's. */
void tallies_collect_all(struct daemon *daemon, const struct user *viewer);

#endif
