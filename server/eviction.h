/* An operator's eviction, whose reply waits until the files are really closed. */
#ifndef SERVER_EVICTION_H
#define SERVER_EVICTION_H

#include "proto/wire/encoding.h"

struct connection;

struct eviction {
    bool under_way;
    uint64_t request_id, n_closed, n_forgotten;
    int64_t started_at, cleared_at; /* the second when the workers were through */
};

/* Takes the request's arguments. False if they are malformed. */
bool eviction_start(struct connection *connection, uint64_t id, struct cursor *arguments);
/* Replies if the time has come, and otherwise has the connection served again soon. */
void eviction_proceed(struct connection *connection);

#endif
