#include "client/src/daemon/exchange.h"

#include <string.h>

#include "client/src/base/lock.h"
#include "client/src/daemon/connection.h"
#include "proto/wire/segment.h"

#define MOST_IN_FLIGHT 64
/* Fewer than a message could hold, so that several workers can share one file's questions. */
#define QUESTIONS_PER_ASK 128
/* How often in a row a message may come back with nothing answered, or a connection break. */
#define MOST_SETBACKS 200
#define SETBACK_PAUSE (5 * MILLISECOND)
#define UNANSWERED STATUS_AGAIN

/* A message's queries: those in this range that are unanswered. */
struct flight {
    size_t first, end;
};

struct round {
    h5c_client *client;
    struct query *queries;
    size_t n_queries, n_unanswered;
    answer_handler *handler;
    enum route route;
    bool own_daemon_may_do_better;

    struct connection *connection;
    struct buffer encoded;
    struct flight flights[MOST_IN_FLIGHT]; /* indexed by the message's id */
    uint64_t in_flight;                    /* a bit for each */
    size_t n_sent;
    unsigned n_setbacks;

    size_t first_failed;
    struct cause *first_cause;
};

void query_encode(struct buffer *out, const struct query *query)
{
    struct question question = query->question;
    question.name += strspn(question.name, "/");
    question_encode(out, &question);
}

static void settle(struct round *round, size_t index, int status)
{
    round->queries[index].status = status;
    round->n_unanswered--;
    round->n_setbacks = 0;
    if (status && index < round->first_failed) {
        round->first_failed = index;
        *round->first_cause = *thread_cause();
    }
}

static void settle_range(struct round *round, struct flight range, int status)
{
    for (size_t i = range.first; i < range.end; i++)
        if (round->queries[i].status == UNANSWERED)
            settle(round, i, status);
}

/* Encodes as many of the range's questions as belong in one message, and cuts the range there. */
static int compose(struct round *round, struct flight *range, struct ask *ask)
{
    const struct query *first = &round->queries[range->first];
    struct buffer *encoded = &round->encoded;
    buffer_reset(encoded);
    ask->claim = file_claim(first->source->file);
    ask->spread = first->source->spread;
    ask->n_questions = 0;
    size_t i = range->first;
    for (; i < range->end && round->queries[i].source == first->source; i++) {
        const struct query *query = &round->queries[i];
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
    const char *next = encoded->data;
    for (i = 0; i < ask->n_questions; next += ask->questions[i++].size)
        ask->questions[i].data = next;
    return H5C_OK;
}

/* Queues one message for the start of `range`, and returns where it stopped. */
static size_t send_range(struct round *round, struct flight range, unsigned id)
{
    struct source *source = round->queries[range.first].source;
    struct channel *channel = &round->connection->channel;
    struct ask ask;
    int rc = compose(round, &range, &ask);
    if (rc == H5C_OK && ask.n_questions == 0)
        return range.end;
    if (rc == H5C_OK)
        rc = source_need_descriptor(source);
    /* Or we would hand over whatever file the program has put in its place. */
    if (rc == H5C_OK && !descriptor_is_intact(source->descriptor))
        rc = FAIL(H5C_ERR_CHANGED, "the program closed a descriptor of the library's");
    if (rc == H5C_OK) {
        ask_encode(request_begin(channel, OP_ASK, id, ASK_VALUES), &ask);
        channel_lend_fd(channel, source->descriptor->fd);
        for (size_t i = 0; i < source->n_others; i++)
            channel_lend_fd(channel, source->others[i].descriptor->fd);
        rc = channel_end(channel) ? FAIL_NO_MEMORY() : H5C_OK;
    }
    if (rc) {
        settle_range(round, range, rc);
    } else {
        round->flights[id] = range;
        round->in_flight |= UINT64_C(1) << id;
    }
    return range.end;
}

static void send_more(struct round *round)
{
    /* In bursts: each flush is a system call here and a wake-up there. */
    if (__builtin_popcountll(round->in_flight) > MOST_IN_FLIGHT / 2)
        return;
    while (round->n_sent < round->n_queries && round->in_flight != UINT64_MAX)
        round->n_sent = send_range(round, (struct flight){round->n_sent, round->n_queries},
                                   (unsigned)__builtin_ctzll(~round->in_flight));
}

static int deliver(struct round *round, struct query *query, struct answer *answer, int *segment)
{
    int error = segment ? -segment_map(*segment, answer->body.size, &answer->body) : 0;
    if (segment)
        fd_close(segment);
    if (error)
        return fail_errno(error, "cannot map the daemon's reply");
    if (answer->status)
        set_cause("%.*s", (int)MIN(answer->body.size, INT_MAX), answer->body.data);
    source_witness(query->source, answer->body.data, answer->body.size);
    int rc = round->handler(query, answer->status, answer->body);
    if (segment)
        segment_unmap(&answer->body);
    return rc;
}

static int take_answers(struct round *round, struct flight range, struct reply *reply)
{
    source_heed(round->queries[range.first].source, decode_uint(&reply->values, UINT64_MAX));
    struct cursor answers = decode_array(&reply->values);
    size_t n_segments = 0;
    for (size_t i = range.first; i < range.end; i++) {
        if (round->queries[i].status != UNANSWERED)
            continue;
        struct answer answer;
        answer_decode(&answers, &answer);
        if (!cursor_require(&answers, n_segments + answer.in_segment <= reply->frame.n_fds))
            break;
        round->own_daemon_may_do_better |=
            answer.status == H5C_ERR_FILTER && round->connection->is_foreign;
        int *segment = answer.in_segment ? &reply->frame.fds[n_segments++] : NULL;
        if (answer.status != STATUS_AGAIN)
            settle(round, i, deliver(round, &round->queries[i], &answer, segment));
    }
    return connection_parse_status(round->connection);
}

static void take_refusal(struct round *round, struct flight range, int status)
{
    round->own_daemon_may_do_better |= status == H5C_ERR_PERMISSION || status == STATUS_MAYBE_BUSY;
    settle_range(round, range, status == STATUS_MAYBE_BUSY ? H5C_ERR_BUSY : status);
}

static int take_reply(struct round *round)
{
    struct reply reply;
    int rc = connection_await(round->connection, monotonic_ns() + round->client->timeout, &reply);
    if (rc)
        return rc;
    if (reply.id >= MOST_IN_FLIGHT || !(round->in_flight >> reply.id & 1))
        return reply.status < 0 ? reply.status
                                : FAIL(H5C_ERR_PROTOCOL, "the daemon replied to no request");
    round->in_flight &= ~(UINT64_C(1) << reply.id);
    struct flight range = round->flights[reply.id];
    if (++round->n_setbacks > MOST_SETBACKS + MOST_IN_FLIGHT)
        return FAIL(H5C_ERR_TIMEOUT, "the daemon keeps putting the request off");
    if (reply.status == H5C_OK)
        rc = take_answers(round, range, &reply);
    else if (reply.status != STATUS_AGAIN)
        take_refusal(round, range, reply.status);
    if (round->n_setbacks > MOST_IN_FLIGHT)
        sleep_ns(SETBACK_PAUSE);
    if (rc == H5C_OK)
        send_range(round, range, (unsigned)reply.id); /* whatever is left of it */
    return rc;
}

static int converse(struct round *round)
{
    int rc = connection_acquire(round->client, round->route,
                                round->route == USUAL_DAEMON ? AWAIT_RESTART : START_IF_ABSENT,
                                &round->connection);
    if (rc) {
        round->n_setbacks = MOST_SETBACKS;
        return rc;
    }
    round->in_flight = round->n_sent = 0;
    do {
        send_more(round);
    } while (round->in_flight && (rc = take_reply(round)) == H5C_OK);
    (rc ? connection_discard : connection_release)(round->client, round->connection);
    return rc;
}

static void settle_all(struct round *round)
{
    while (round->n_unanswered > 0) {
        int rc = converse(round);
        if (rc != H5C_ERR_NO_DAEMON || ++round->n_setbacks > MOST_SETBACKS)
            settle_range(round, (struct flight){0, round->n_queries}, rc);
    }
}

/* A shared daemon is shut out of users' FUSE mounts, and lacks their filter plugins. */
static void ask_own_daemon_too(struct round *round)
{
    struct connection *connection;
    if (connection_acquire(round->client, OWN_DAEMON, START_IF_ABSENT, &connection))
        return;
    connection_release(round->client, connection);
    for (size_t i = 0; i < round->n_queries; i++) {
        if (round->queries[i].status) {
            round->queries[i].status = UNANSWERED;
            round->n_unanswered++;
        }
    }
    round->first_failed = SIZE_MAX;
    round->route = OWN_DAEMON;
    settle_all(round);
}

int ask_all(h5c_client *client, struct query *queries, size_t n_queries, answer_handler *handler)
{
    struct cause first_cause;
    struct round round = {.client = client,
                          .queries = queries,
                          .n_queries = n_queries,
                          .n_unanswered = n_queries,
                          .handler = handler,
                          .first_failed = SIZE_MAX,
                          .first_cause = &first_cause};
    for (size_t i = 0; i < n_queries; i++)
        queries[i].status = UNANSWERED;
    settle_all(&round);
    if (round.own_daemon_may_do_better)
        ask_own_daemon_too(&round);
    buffer_deinit(&round.encoded);
    if (round.first_failed == SIZE_MAX)
        return H5C_OK;
    *thread_cause() = first_cause;
    return queries[round.first_failed].status;
}
