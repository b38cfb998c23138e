/*
 * Readers' connections. One that has too much under way, or that leaves its replies unread, is not
 * read from until that changes, so it holds up only itself.
 */
#ifndef SERVER_CONNECTION_H
#define SERVER_CONNECTION_H

#include "proto/rpc/counters.h"
#include "server/ask.h"
#include "server/eviction.h"
#include "server/leftovers.h"
#include "server/link.h"

struct connection {
    struct link link;
    struct daemon *daemon;
    TAILQ_ENTRY(connection) in_daemon;
    pid_t pid;
    struct user *user;
    struct counter_page *counters; /* NULL until the greeting */
    bool over_limit;
    bool turn_is_over; /* it has made a costly request, and the others come next */
    bool finished;     /* it ends after one more attempt to send */

    LIST_HEAD(, job) jobs;
    size_t job_weight, job_bytes;
    uint64_t segment_bytes; /* sent or queued, and perhaps not taken */
    size_t n_unread_fds, held_fds;
    int64_t connected_at, replied_at;
    uint64_t reads_at_collection, n_quiet_collections; /* of tallies */
    struct eviction eviction;
};

struct connections {
    TAILQ_HEAD(, connection) all;
    struct leftovers leftovers;
    size_t n, n_leftovers, held_fds;
    int64_t last_left_at;
};

/* Takes over `socket`. */
void connection_accept(struct daemon *daemon, int socket);

/* Ends the frame that reply_begin started. */
void connection_end_reply(struct connection *connection);
void connection_refuse(struct connection *connection, uint64_t id, int status, const char *cause);
/* Whether its user has taken enough of the descriptors sent so far to get another. */
bool connection_may_give_fd(struct connection *connection);
/* Adds a segment to the reply, and charges it until the reader has taken it. */
void connection_give_segment(struct connection *connection, int *fd, uint64_t size);

/* These two take the worst connection of the user whose connections are worst together. */
/* Ends the stalled connection that holds the most memory; if `urgent`, it need not be stalled. */
bool connections_shed_memory(struct connections *connections, bool urgent);
/* Ends the connection that holds the most descriptors with no job under way. */
bool connections_shed_fds(struct connections *connections);
/* Ends those that have not greeted in time. */
void connections_tick(struct connections *connections, int64_t now);
void connections_close(struct connections *connections);

#endif
