#include "client/src/daemon/exchange.h"

#include <string.h>

#include "client/src/base/lock.h"
#include "client/src/daemon/connection.h"
#include "client/src/daemon/file_catalogs.h"
#include "client/src/daemon/install.h"
#include "client/src/daemon/line_asks.h"
#include "proto/wire/segment.h"

#define MOST_IN_FLIGHT 64
/* Fewer than a message could hold, so that several workers can share one file's questions. */
#define QUESTIONS_PER_ASK 128
/* How often in a row a message may come back with nothing answered, or a connection break. */
#define MOST_RETRIES 200
#define RETRY_PAUSE (5 * MILLISECOND)

/* A message's queries: those in this range that are unanswered. */
struct flight {
    size_t first, end;
};

struct exchange {
    h5c_client *client;
    struct query *queries;
    size_t n_queries, n_unanswered;
    enum route route;
    bool own_daemon_may_do_better, lacks_filter;

    struct connection *connection;
    struct buffer encoded;
    struct flight flights[MOST_IN_FLIGHT]; /* indexed by the message's id */
    uint64_t in_flight;                    /* a bit for each */
    size_t n_sent;
    unsigned n_retries;
    bool suits_line;
    uint64_t last_flags; /* of a reply with answers */
};

static void finish_range(struct exchange *exchange, struct flight range, int status)
{
    for (size_t i = range.first; i < range.end; i++) {
        if (exchange->queries[i].status != UNANSWERED)
            continue;
        query_fail(&exchange->queries[i], status);
        exchange->n_unanswered--;
        exchange->n_retries = 0;
    }
}

/* Encodes as many of the range's questions as belong in one message, and cuts the range there. */
static int compose(struct exchange *exchange, struct flight *range, struct ask *ask)
{
    const struct query *first = &exchange->queries[range->first];
    struct buffer *encoded = &exchange->encoded;
    buffer_reset(encoded);
    ask->n_questions = 0;
    size_t i = range->first;
    for (; i < range->end && exchange->queries[i].source == first->source; i++) {
        const struct query *query = &exchange->queries[i];
        if (query->status != UNANSWERED)
            continue;
        if (ask->n_questions > 0 &&
            (query->question.kind == QUESTION_READ || ask->n_questions == QUESTIONS_PER_ASK ||
             encoded->size > REQUEST_MAX_BYTES / 2))
            break;
        size_t start = encoded->size;
        query_encode(encoded, query);
        ask->questions[ask->n_questions++].size = encoded->size - start;
    }
    range->end = i;
    if (encoded->failed)
        return FAIL_NO_MEMORY();
    ask_point_into(ask, encoded);
    return H5C_OK;
}

/* Queues one message for the start of `range`, and returns where it stopped. */
static size_t send_range(struct exchange *exchange, struct flight range, unsigned id)
{
    struct source *source = exchange->queries[range.first].source;
    struct channel *channel = &exchange->connection->channel;
    struct ask ask;
    int rc = compose(exchange, &range, &ask);
    if (rc == H5C_OK && ask.n_questions == 0)
        return range.end;
    if (rc == H5C_OK)
        rc = query_prepare_ask(&exchange->queries[range.first], &ask);
    if (rc == H5C_OK) {
        ask_encode(request_begin(channel, OP_ASK, id, ASK_VALUES), &ask);
        channel_lend_fd(channel, source_descriptor_to_lend(source)->fd);
        for (size_t i = 0; i < source->members.count; i++)
            channel_lend_fd(channel, source->members.items[i].descriptor->fd);
        rc = channel_end(channel) ? FAIL_NO_MEMORY() : H5C_OK;
    }
    if (rc) {
        finish_range(exchange, range, rc);
    } else {
        exchange->flights[id] = range;
        exchange->in_flight |= UINT64_C(1) << id;
    }
    return range.end;
}

static void send_more(struct exchange *exchange)
{
    /* Send in bursts, since each flush costs a system call here and a wake-up in the daemon. */
    if (__builtin_popcountll(exchange->in_flight) > MOST_IN_FLIGHT / 2)
        return;
    while (exchange->n_sent < exchange->n_queries && exchange->in_flight != UINT64_MAX)
        exchange->n_sent =
            send_range(exchange, (struct flight){exchange->n_sent, exchange->n_queries},
                       (unsigned)__builtin_ctzll(~exchange->in_flight));
}

static void deliver(struct exchange *exchange, struct query *query, struct answer *answer,
                    int *segment)
{
    int error = segment ? -segment_map(*segment, answer->body.size, &answer->body) : 0;
    if (segment)
        fd_close(segment);
    if (error)
        query_fail(query, fail_errno(error, "cannot map the daemon's reply"));
    else
        query_answer(query, answer);
    if (segment && !error)
        segment_unmap(&answer->body);
    exchange->n_unanswered--;
    exchange->n_retries = 0;
}

static int take_answers(struct exchange *exchange, struct flight range, struct reply *reply)
{
    uint64_t flags = exchange->last_flags = decode_uint(&reply->values, UINT64_MAX);
    source_note_reply(exchange->queries[range.first].source, flags);
    struct cursor answers = decode_array(&reply->values);
    struct bytes newest_chunks = file_catalogs_take(exchange->queries[range.first].source, reply);
    if (!(flags & REPLY_SWMR) || answers.left != 1)
        newest_chunks = (struct bytes){0};
    size_t n_segments = 0;
    for (size_t i = range.first; i < range.end; i++) {
        if (exchange->queries[i].status != UNANSWERED)
            continue;
        struct answer answer;
        answer_decode(&answers, &answer);
        if (!cursor_require(&answers, n_segments + answer.in_segment <= reply->frame.n_fds))
            break;
        exchange->lacks_filter |= answer.status == H5C_ERR_FILTER;
        int *segment = answer.in_segment ? &reply->frame.fds[n_segments++] : NULL;
        exchange->queries[i].newest_chunks = newest_chunks;
        if (answer.status != STATUS_AGAIN)
            deliver(exchange, &exchange->queries[i], &answer, segment);
        exchange->queries[i].newest_chunks = (struct bytes){0};
    }
    return connection_parse_status(exchange->connection);
}

static void take_refusal(struct exchange *exchange, struct flight range, int status)
{
    exchange->own_daemon_may_do_better |=
        status == H5C_ERR_PERMISSION || status == STATUS_MAYBE_BUSY;
    finish_range(exchange, range, status == STATUS_MAYBE_BUSY ? H5C_ERR_BUSY : status);
}

static int take_reply(struct exchange *exchange)
{
    struct reply reply;
    int rc =
        connection_await(exchange->connection, monotonic_ns() + exchange->client->timeout, &reply);
    if (rc)
        return rc;
    if (reply.id >= MOST_IN_FLIGHT || !(exchange->in_flight >> reply.id & 1))
        return reply.status < 0 ? reply.status
                                : FAIL(H5C_ERR_PROTOCOL, "the daemon replied to no request");
    exchange->in_flight &= ~(UINT64_C(1) << reply.id);
    struct flight range = exchange->flights[reply.id];
    if (++exchange->n_retries > MOST_RETRIES + MOST_IN_FLIGHT)
        return FAIL(H5C_ERR_TIMEOUT, "the daemon keeps putting the request off");
    /* A worker that is stuck or replaced may still have the descriptor. */
    if (reply.status != STATUS_AGAIN && reply.status != H5C_ERR_TIMEOUT &&
        reply.status != H5C_ERR_CRASHED && reply.status != H5C_ERR_LIMIT)
        query_note_closed(&exchange->queries[range.first]);
    if (reply.status == H5C_OK)
        rc = take_answers(exchange, range, &reply);
    else if (reply.status != STATUS_AGAIN)
        take_refusal(exchange, range, reply.status);
    if (exchange->n_retries > MOST_IN_FLIGHT)
        sleep_ns(RETRY_PAUSE);
    if (rc == H5C_OK)
        send_range(exchange, range, (unsigned)reply.id); /* resend what is still unanswered */
    return rc;
}

/* Whether this install's daemon may have plugins that the usual one lacks, such as hdf5plugin's. */
static bool may_have_more_plugins(const struct connection *usual)
{
    if (usual->is_foreign || !usual->client->named_socket)
        return true;
    struct install install;
    install_find(usual->client->daemon_program, &install);
    return *install.plugins;
}

static int exchange_once(struct exchange *exchange)
{
    enum patience patience = exchange->queries->mode           ? ONLY_IF_PROMPT
                             : exchange->route == USUAL_DAEMON ? AWAIT_RESTART
                                                               : START_IF_ABSENT;
    int rc = connection_acquire(exchange->client, exchange->route, patience, &exchange->connection);
    if (rc == H5C_OK && exchange->connection->is_outdated) {
        connection_release(exchange->client, exchange->connection);
        exchange->own_daemon_may_do_better = true;
        rc = FAIL(H5C_ERR_PROTOCOL, "the daemon is older than this library; restart it");
    }
    if (rc) {
        exchange->n_retries = MOST_RETRIES;
        return rc;
    }
    exchange->in_flight = exchange->n_sent = 0;
    do {
        send_more(exchange);
    } while (exchange->in_flight && (rc = take_reply(exchange)) == H5C_OK);
    exchange->own_daemon_may_do_better |=
        exchange->lacks_filter && may_have_more_plugins(exchange->connection);
    /* After a missing filter, reconnect next time: the user may have installed it meanwhile. */
    bool is_spent = rc || (exchange->lacks_filter && exchange->route == OWN_DAEMON);
    if (!is_spent && exchange->suits_line && exchange->route == USUAL_DAEMON)
        is_spent = line_note_reply(exchange->connection, exchange->last_flags);
    (is_spent ? connection_discard : connection_release)(exchange->client, exchange->connection);
    return rc;
}

static void finish_all(struct exchange *exchange)
{
    for (size_t i = 0; i < exchange->n_queries; i++)
        exchange->n_unanswered += exchange->queries[i].status == UNANSWERED;
    while (exchange->n_unanswered > 0) {
        int rc = exchange_once(exchange);
        if (rc != H5C_ERR_NO_DAEMON || ++exchange->n_retries > MOST_RETRIES)
            finish_range(exchange, (struct flight){0, exchange->n_queries}, rc);
    }
}

/* The usual daemon may be shut out of a user's FUSE mount, lack a plugin, or be outdated. */
static void ask_own_daemon_too(struct exchange *exchange)
{
    if (connection_probe(exchange->client, OWN_DAEMON, START_IF_ABSENT))
        return;
    for (struct query *query = exchange->queries; query < exchange->queries + exchange->n_queries;
         query++) {
        int status = query->status;
        if (status == H5C_ERR_PERMISSION || status == H5C_ERR_BUSY || status == H5C_ERR_FILTER ||
            status == H5C_ERR_PROTOCOL) {
            free(query->cause);
            query->status = UNANSWERED;
        }
    }
    exchange->route = OWN_DAEMON;
    exchange->lacks_filter = false;
    finish_all(exchange);
}

void exchange_queries(h5c_client *client, struct query *queries, size_t n_queries)
{
    struct exchange exchange = {
        .client = client, .queries = queries, .n_queries = n_queries, .last_flags = REPLY_LIVE};
    exchange.suits_line = n_queries == 1 && queries->status == UNANSWERED && line_may_take(queries);
    if (exchange.suits_line)
        line_try(queries);
    finish_all(&exchange);
    if (exchange.own_daemon_may_do_better && queries->mode == ASK_WAIT)
        ask_own_daemon_too(&exchange);
    buffer_deinit(&exchange.encoded);
}
