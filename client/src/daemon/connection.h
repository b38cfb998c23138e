/*
 * A client's connections to the daemon. Each is used by one thread at a time, so no thread waits
 * for another's reply. A connection that fails in any way is closed, so that a late reply cannot be
 * taken for the answer to a later request.
 */
#pragma once

#include "client/src/daemon/line.h"
#include "client/src/daemon/locate.h"

enum route {
    USUAL_DAEMON, /* the named daemon, else the first that is no older than this install */
    OWN_DAEMON,   /* this install's daemon, for what the usual one cannot do */
};

struct connection {
    const h5c_client *client;
    struct channel channel;
    struct parser parser;
    uint64_t identity; /* see socket_identity */
    enum route route;
    bool is_foreign;  /* another account runs its daemon */
    bool is_outdated; /* an earlier revision: good only for operators' requests */
    bool in_use;
    struct spinner spinner;
    struct line line;
    struct miss_record {
        unsigned promise;   /* the line is worth trying unless this is 0 */
        unsigned n_relayed; /* misses that the daemon has passed on since a line last answered */
        unsigned n_lines_in_vain;
    } misses;
    TAILQ_ENTRY(connection) in_client;
};

struct reply {
    uint64_t id;
    int status; /* if it is not H5C_OK, the thread's cause has been set */
    struct cursor values;
    struct frame frame;
};

enum patience {
    ONLY_IF_PROMPT,  /* start no daemon and wait only briefly: the caller can do without */
    START_IF_ABSENT, /* start a daemon if none runs, as for the first connection */
    AWAIT_RESTART,   /* there was a daemon: give it a moment to come back */
};

int connection_acquire(h5c_client *client, enum route route, enum patience patience,
                       struct connection **connection);
/* An idle connection whose line is worth trying, or NULL. Its own socket is not checked. */
struct connection *connection_acquire_for_line(h5c_client *client);
/* Returns H5C_OK if a connection can be acquired. */
int connection_probe(h5c_client *client, enum route route, enum patience patience);
/* Gives a connection back, with no request outstanding. */
void connection_release(h5c_client *client, struct connection *connection);
void connection_discard(h5c_client *client, struct connection *connection);
/* The caller holds the library's lock, and no thread is using the connections. */
void connections_close_all(h5c_client *client);
/* Closes the connections that are not in use, under the library's lock. Returns how many. */
size_t connections_close_idle(h5c_client *client);

/*
 * Sends what is queued and waits for the next reply, which lasts until the next call.
 * H5C_ERR_NO_DAEMON if the daemon hung up.
 */
int connection_await(struct connection *connection, int64_t deadline, struct reply *reply);
/* Ends the request that is being written, and goes on as connection_await. */
int connection_call(struct connection *connection, int64_t deadline, struct reply *reply);
/* Parses the id and the status of a reply that has only its frame. */
int connection_parse_reply(struct connection *connection, struct reply *reply);
/* The status of parsing the reply so far. */
int connection_parse_status(const struct connection *connection);
