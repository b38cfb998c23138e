#include "client/src/daemon/line_asks.h"

#include "client/src/daemon/file_catalogs.h"

#define LONGEST_NAME 1024
/* Trying a line in vain costs a tenth of what it saves, so one miss outweighs several hits. */
#define HITS_PER_MISS 4
#define MOST_PROMISE 16
/* Setting up a line takes about as long as two misses. */
#define FIRST_PATIENCE 4
#define MOST_PATIENCE 1024
#define MOST_REFUSALS 16

bool line_may_take(const struct query *query)
{
    const struct question *question = &query->question;
    const struct source *source = query->source;
    const struct file *file = source->file;
    enum question_kind kind = question->kind;
    return (kind == QUESTION_DESCRIBE || kind == QUESTION_CHUNKS || kind == QUESTION_LINK) &&
           query->mode == ASK_WAIT && !query->wants_whole_catalog && !source->multi_file &&
           file->state <= FILE_SETTLED &&
           stamp_trust(&file->stamp, file->traits, file_age(file)) == TRUST_SETTLED;
}

static int request_line(struct connection *connection)
{
    request_begin(&connection->channel, OP_LINE, 0, 0);
    struct reply reply;
    int rc = connection_call(connection, monotonic_ns() + connection->client->timeout, &reply);
    if (rc)
        return rc;
    if (reply.status == H5C_OK && reply.frame.n_fds == 2)
        line_init(&connection->line, &reply.frame.fds[0], reply.frame.fds[1]);
    for (size_t i = 0; i < reply.frame.n_fds; i++)
        fd_close(&reply.frame.fds[i]);
    return H5C_OK;
}

static void note_miss(struct miss_record *misses)
{
    misses->promise = MIN(misses->promise + HITS_PER_MISS, MOST_PROMISE);
}

int line_note_reply(struct connection *connection, uint64_t flags)
{
    struct miss_record *misses = &connection->misses;
    if (flags & (REPLY_KNOWN | REPLY_LIVE)) {
        misses->promise -= misses->promise > 0;
        misses->n_relayed *= misses->promise > 0;
        return H5C_OK;
    }
    note_miss(misses);
    /* A line that leaves so many misses to the daemon may lead to the wrong worker. */
    unsigned patience = FIRST_PATIENCE + misses->n_lines_in_vain * misses->n_lines_in_vain;
    if (++misses->n_relayed < patience + (connection->line.page ? MOST_REFUSALS : 0))
        return H5C_OK;
    misses->n_relayed = 0;
    misses->n_lines_in_vain += patience < MOST_PATIENCE;
    line_deinit(&connection->line);
    return request_line(connection);
}

static int take_reply(struct connection *connection, struct query *query)
{
    struct source *source = query->source;
    struct reply reply = {.frame.body = buffer_bytes(&connection->line.reply)};
    query_note_closed(query);
    if (reply.frame.body.size == 0)
        return H5C_OK;
    if (connection_parse_reply(connection, &reply) || reply.status ||
        reply.id != connection->line.last_id)
        return H5C_ERR_NO_DAEMON;
    uint64_t flags = decode_uint(&reply.values, UINT64_MAX);
    struct cursor answers = decode_array(&reply.values);
    struct answer answer;
    answer_decode(&answers, &answer);
    if (!cursor_require(&answers, !answer.in_segment))
        return H5C_ERR_NO_DAEMON;
    source_note_reply(source, flags);
    file_catalogs_take(source, &reply);
    if (answer.status == STATUS_AGAIN)
        return H5C_OK;
    query_answer(query, &answer);
    note_miss(&connection->misses);
    connection->misses.n_relayed = 0;
    connection->misses.n_lines_in_vain -= connection->misses.n_lines_in_vain > 0;
    return H5C_OK;
}

static int ask(struct connection *connection, struct query *query)
{
    struct source *source = query->source;
    struct ask ask; /* too large to clear */
    struct buffer encoded = {0};
    query_encode(&encoded, query);
    ask.n_questions = 1;
    ask.questions[0] = buffer_bytes(&encoded);
    bool is_ready =
        !encoded.failed && encoded.size <= LONGEST_NAME && !query_prepare_ask(query, &ask);
    int rc = is_ready ? line_call(&connection->line, source->client, source->file, &ask,
                                  source_descriptor_to_lend(source))
                      : H5C_OK;
    buffer_deinit(&encoded);
    return rc || !is_ready ? rc : take_reply(connection, query);
}

void line_try(struct query *query)
{
    h5c_client *client = query->source->client;
    struct connection *connection = connection_acquire_for_line(client);
    if (!connection)
        return;
    int rc = ask(connection, query);
    if (rc)
        line_deinit(&connection->line);
    if (rc && rc != H5C_ERR_NO_DAEMON)
        query_fail(query, rc);
    connection_release(client, connection);
}
