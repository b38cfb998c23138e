#include "proto/message.h"

#include <limits.h>

struct writer *request_begin(struct channel *channel, enum operation operation, uint64_t id,
                             size_t n_arguments)
{
    struct writer *writer = channel_begin(channel);
    write_array(writer, 2 + n_arguments);
    write_uint(writer, operation);
    write_uint(writer, id);
    return writer;
}

static struct writer *begin_with_status(struct channel *channel, uint64_t id, int status,
                                        size_t n_values)
{
    struct writer *writer = channel_begin(channel);
    write_array(writer, 2 + n_values);
    write_uint(writer, id);
    write_int(writer, status);
    return writer;
}

struct writer *reply_begin(struct channel *channel, uint64_t id, size_t n_values)
{
    return begin_with_status(channel, id, H5C_OK, n_values);
}

int reply_failure(struct channel *channel, uint64_t id, int status, const char *cause)
{
    write_text(begin_with_status(channel, id, status, 1), cause);
    return channel_end(channel);
}

int read_status(struct reader *reader)
{
    return (int)read_int(reader, SCHAR_MIN, STATUS_MAYBE_BUSY);
}

void ask_write(struct writer *writer, const struct ask *ask)
{
    stamp_write(writer, &ask->claim.stamp);
    write_array(writer, ask->n_questions);
    for (size_t i = 0; i < ask->n_questions; i++)
        write_bytes(writer, ask->questions[i].data, ask->questions[i].size);
    write_uint(writer, ask->spread);
    claim_write_rest(writer, &ask->claim);
}

void ask_read(struct reader *reader, struct ask *ask)
{
    stamp_read(reader, &ask->claim.stamp);
    struct reader questions = read_array(reader);
    bool fits = reader_require(reader, questions.left <= ASK_MAX_QUESTIONS);
    ask->n_questions = fits ? questions.left : 0;
    for (size_t i = 0; i < ask->n_questions; i++)
        ask->questions[i] = read_bytes(&questions);
    ask->spread = reader->left ? (enum spread)read_uint(reader, SPREAD_SPLIT) : SPREAD_SINGLE;
    claim_read_rest(reader, &ask->claim);
}

void answer_write(struct writer *writer, const struct answer *answer)
{
    write_array(writer, 2);
    write_int(writer, answer->status);
    if (answer->in_segment)
        write_uint(writer, answer->body.size);
    else
        write_bytes(writer, answer->body.data, answer->body.size);
}

void answer_read(struct reader *reader, struct answer *answer)
{
    struct reader fields = read_array(reader);
    answer->status = read_status(&fields);
    answer->in_segment = reader_next_is(&fields, MSGPACK_OBJECT_POSITIVE_INTEGER);
    if (answer->in_segment)
        answer->body = (struct bytes){NULL, read_uint(&fields, INT64_MAX)};
    else
        answer->body = read_bytes(&fields);
    reader_require(reader, answer->status <= STATUS_AGAIN);
    reader_require(reader, !answer->in_segment || answer->status == H5C_OK);
}
