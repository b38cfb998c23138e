#include "proto/rpc/trace_event.h"

#include <limits.h>

#define N_VALUES 8
#define MOST_VALUES 64 /* a later release may send more */

void trace_event_encode(struct buffer *out, const struct trace_event *event)
{
    encode_array(out, N_VALUES);
    encode_int(out, event->ended_at);
    encode_int(out, event->duration);
    encode_text(out, event->file);
    if (event->dataset)
        encode_text(out, event->dataset);
    else
        encode_nil(out);
    encode_uint(out, event->missed_for);
    encode_uint(out, event->left_for);
    encode_uint(out, event->bytes);
    encode_int(out, event->status);
}

bool trace_event_parse(struct parser *parser, struct bytes encoded, struct trace_event *event)
{
    struct cursor in = parser_start(parser, encoded, MOST_VALUES);
    event->ended_at = decode_int(&in, 0, INT64_MAX);
    event->duration = decode_int(&in, 0, INT64_MAX);
    event->file = decode_text(&in, parser->zone);
    event->dataset = decode_nil(&in) ? NULL : decode_text(&in, parser->zone);
    event->missed_for = (unsigned)decode_uint(&in, UINT_MAX);
    event->left_for = (unsigned)decode_uint(&in, UINT_MAX);
    event->bytes = decode_uint(&in, UINT64_MAX);
    event->status = (int)decode_int(&in, INT_MIN, INT_MAX);
    return cursor_ok(&in);
}
