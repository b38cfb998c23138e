/*
 * A session is one reader's connection: what it holds, and the replies that it is sent. A segment
 * stays charged until the reader has taken it from the socket, even after the session has ended.
 * Replies are only queued here, so sending one never frees a session.
 */
#pragma once

#include "proto/rpc/counters.h"
#include "server/pool/job_queue.h"
#include "server/setup/listener.h"

struct session {
    struct link link;
    struct sessions *sessions;
    TAILQ_ENTRY(session) in_all;
    pid_t pid;
    struct user *user;
    struct requester requester;
    struct worker_line *line; /* NULL unless the reader has one */
    struct charge count, channel_fds, unread_fds, segment_bytes;
    bool over_limit;
    bool turn_is_over; /* it has made a costly request, so other sessions go first */
    bool awaits_load;  /* its requests wait while the store is being loaded */
    bool finished;     /* it ends after one more attempt to send */
    int64_t connected_at, replied_at;

    struct counter_page *counters; /* NULL until the greeting; the reader can write anything */
    uint64_t reads_at_collection, n_quiet_collections; /* let collect_hits skip idle readers */
    struct eviction {
        bool under_way;
        uint64_t request_id, n_closed, n_forgotten;
        int64_t started_at, cleared_at; /* cleared_at: when the workers had closed the files */
    } eviction;
    struct store_wait {
        uint64_t ticket; /* 0 unless an operator's request waits for the store */
        uint64_t request_id;
        int64_t started_at;
    } sync;
    uint64_t search_ticket; /* 0 unless its next ask was put back, to await a search of the store */
    struct closer_wait {
        bool is_needed; /* a request under way has FS_CLOSE_FIRST */
        size_t ticket;
        int64_t taken_at;
    } closing;
    struct session_trace {
        bool is_on; /* the session is an `h5cctl trace` */
        LIST_ENTRY(session) in_watchers;
        struct buffer events; /* encoded for its next reply */
        uint64_t n_events, n_lost;
    } trace;
};

struct sessions {
    struct worker_pool *pool;
    struct listener *listener;
    TAILQ_HEAD(, session) all;
    LIST_HEAD(, session) watchers;
    TAILQ_HEAD(, lingering_socket) lingering;
    int64_t started_at, last_left_at;
    uint64_t ended_counts[N_READER_COUNTERS]; /* of the readers that have disconnected */
};

void sessions_init(struct sessions *sessions, struct worker_pool *pool, struct listener *listener);
/* Removes the socket at once, and ends the loop after this round. */
void sessions_stop(struct sessions *sessions);
void sessions_deinit(struct sessions *sessions);
/* Refunds what readers have taken from the sockets of ended sessions, or with `all` everything. */
void sessions_sweep_lingering(struct sessions *sessions, bool all);
/* Moves hits into the cache's versions, for the users that `viewer` may see (NULL: all users). */
void sessions_collect_hits(struct sessions *sessions, const struct user *viewer);
void sessions_sum_counts(const struct sessions *sessions, uint64_t totals[N_READER_COUNTERS]);

static inline struct store *session_store(const struct session *session)
{
    return session->sessions->pool->cache->store;
}

void session_free(struct session *session);

/* Call for each request that comes with a file's descriptor and gets a reply. */
void session_note_stamp(struct session *session, const struct expected_stamp *expected);
/* Whether replies must wait until a file is closed, so that deleting it then frees its space. */
bool session_awaits_closer(struct session *session);

/* Adds a segment to the reply, and takes over its descriptor. */
void session_give_segment(struct session *session, int *fd, uint64_t size);
/* Ends the frame that reply_begin started. */
void session_end_reply(struct session *session);
void session_refuse(struct session *session, uint64_t id, int status, const char *cause);
/* Queues the whole reply to an ask, with the catalog that the reader should have. */
void session_deliver(struct requester *requester, uint64_t id, const struct job_outcome *outcome);

void session_refund_taken_segments(struct session *session);
/* Whether the session's user has few enough unread descriptors to be sent another. */
bool session_may_give_fd(struct session *session);
