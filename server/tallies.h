/* Moves the hits that readers have counted on each file into the cache's versions. */
#ifndef SERVER_TALLIES_H
#define SERVER_TALLIES_H

struct connection;
struct daemon;

void tallies_collect(struct connection *connection);
void tallies_collect_all(struct daemon *daemon);

#endif
