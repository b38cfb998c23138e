#include "proto/rpc/message.h"

#include <limits.h>

struct buffer *request_begin(struct channel *channel, enum operation operation, uint64_t id,
                             size_t n_arguments)
{
    struct buffer *out = channel_begin(channel);
    encode_array(out, 2 + n_arguments);
    encode_uint(out, operation);
    encode_uint(out, id);
    return out;
}

static struct buffer *begin_with_status(struct channel *channel, uint64_t id, int status,
                                        size_t n_values)
{
    struct buffer *out = channel_begin(channel);
    encode_array(out, 2 + n_values);
    encode_uint(out, id);
    encode_int(out, status);
    return out;
}

struct buffer *reply_begin(struct channel *channel, uint64_t id, size_t n_values)
{
    return begin_with_status(channel, id, H5C_OK, n_values);
}

int reply_failure(struct channel *channel, uint64_t id, int status, const char *cause)
{
    encode_text(begin_with_status(channel, id, status, 1), cause);
    return channel_end(channel);
}

int decode_status(struct cursor *in)
{
    return (int)decode_int(in, SCHAR_MIN, LAST_WIRE_STATUS);
}

void ask_encode(struct buffer *out, const struct ask *ask)
{
    stamp_encode(out, &ask->expected.stamp);
    encode_array(out, ask->n_questions);
    for (size_t i = 0; i < ask->n_questions; i++)
        encode_bytes(out, ask->questions[i].data, ask->questions[i].size);
    encode_uint(out, ask->multi_file);
    expected_stamp_encode_rest(out, &ask->expected);
    encode_uint(out, ask->mode);
    encode_uint(out, ask->catalog.scope);
    encode_uint(out, ask->catalog.n_had);
    encode_uint(out, ask->catalog.n_used);
}

void ask_decode(struct cursor *in, struct ask *ask)
{
    stamp_decode(in, &ask->expected.stamp);
    struct cursor questions = decode_array(in);
    bool fits = cursor_require(in, questions.left <= ASK_MAX_QUESTIONS);
    ask->n_questions = fits ? questions.left : 0;
    for (size_t i = 0; i < ask->n_questions; i++)
        ask->questions[i] = decode_bytes(&questions);
    ask->multi_file = in->left ? (enum multi_file)decode_uint(in, SPLIT_FILES) : SINGLE_FILE;
    expected_stamp_decode_rest(in, &ask->expected);
    ask->mode = ASK_WAIT;
    ask->catalog = (struct catalog_request){0};
    if (!cursor_next_is(in, MSGPACK_OBJECT_POSITIVE_INTEGER))
        return;
    ask->mode = decode_uint(in, ASK_IN_BURST);
    ask->catalog.scope = decode_uint(in, CATALOG_WHOLE);
    ask->catalog.n_had = decode_uint(in, INT64_MAX);
    ask->catalog.n_used = decode_uint(in, UINT32_MAX);
}

void answer_encode(struct buffer *out, const struct answer *answer)
{
    encode_array(out, 2);
    encode_int(out, answer->status);
    if (answer->in_segment)
        encode_uint(out, answer->body.size);
    else
        encode_bytes(out, answer->body.data, answer->body.size);
}

void answer_decode(struct cursor *in, struct answer *answer)
{
    struct cursor fields = decode_array(in);
    answer->status = decode_status(&fields);
    answer->in_segment = cursor_next_is(&fields, MSGPACK_OBJECT_POSITIVE_INTEGER);
    if (answer->in_segment)
        answer->body = (struct bytes){NULL, decode_uint(&fields, INT64_MAX)};
    else
        answer->body = decode_bytes(&fields);
    cursor_require(in, answer->status <= STATUS_AGAIN);
    cursor_require(in, !answer->in_segment || answer->status == H5C_OK);
}
