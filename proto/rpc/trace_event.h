/*
 * What a reader reports while `h5cctl trace` watches: a read, or what became of an open.
 *
 *   [ended_at, duration, file, dataset, missed_for, left_for, bytes, status]
 */
#pragma once

#include "proto/wire/encoding.h"

#define TRACE_EVENT_MOST_BYTES (16 * KIB)

struct trace_event {
    int64_t ended_at; /* in nanoseconds since 1970 */
    int64_t duration;
    const char *file;
    const char *dataset; /* NULL for an open */
    unsigned missed_for; /* a MISSED_FOR_ counter, or 0 */
    unsigned left_for;   /* a SERVED_FOR_ or NATIVE_FOR_ counter, or 0 if libhdf5 had no part */
    uint64_t bytes;
    int status;
};

void trace_event_encode(struct buffer *out, const struct trace_event *event);
/* The texts are in the parser's zone. False if it is malformed. */
bool trace_event_parse(struct parser *parser, struct bytes encoded, struct trace_event *event);
