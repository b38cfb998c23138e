/*
 * New answers on their way from the event loop to the store's thread. The loop only gives them
 * keys, and the thread decides which may be written. The queue is a buffer that never leaves
 * memory.
 */
#pragma once

#include "server/store/store_format.h"

struct queued_record {
    struct record record;
    struct bytes question;
    bool lasts; /* its key holds beyond one mount */
};

/* False, with the queue as it was, if memory ran out or it would grow past `most_bytes`. */
bool write_queue_append(struct buffer *queue, const struct expected_stamp *expected,
                        struct bytes question, const struct answer *answer, uint64_t most_bytes);
/* Takes the first entry, which points into the queue. False at the end. */
bool write_queue_take(struct bytes *queue, struct queued_record *entry);
