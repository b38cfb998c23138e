/*
 * The answer to QUESTION_WALK; what the walk has learnt comes in the reply's catalog.
 *
 *   [n_datasets, rest]   or   [n_datasets, rest, status, name, cause]
 *
 * The second form has the first object that libhdf5 could not read. `rest` has the steps that a
 * walk with no limit leaves for further questions: see walk_steps.h.
 */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

struct walk_summary {
    uint64_t n_datasets;
    struct bytes rest;
    int status;
    const char *name, *cause;
};

static inline void walk_summary_encode(struct buffer *out, const struct walk_summary *summary)
{
    encode_array(out, summary->status ? 5 : 2);
    encode_uint(out, summary->n_datasets);
    encode_bytes(out, summary->rest.data, summary->rest.size);
    if (summary->status) {
        encode_int(out, summary->status);
        encode_text(out, summary->name);
        encode_text(out, summary->cause);
    }
}

/* The summary lasts until the parser's next message. Returns parser_status. */
static inline int walk_summary_parse(struct parser *parser, struct bytes encoded,
                                     struct walk_summary *summary)
{
    struct cursor in = parser_start(parser, encoded, WIRE_MAX_VALUES);
    *summary = (struct walk_summary){.n_datasets = decode_uint(&in, UINT64_MAX)};
    summary->rest = decode_bytes(&in);
    if (in.left) {
        summary->status = (int)decode_int(&in, INT8_MIN, -1);
        summary->name = decode_text(&in, parser->zone);
        summary->cause = decode_text(&in, parser->zone);
    }
    return parser_status(parser);
}
