/*
 * New answers on their way from the event loop to the store's thread. The loop only gives them
 * keys, and the thread does the judging. A journal is a buffer, and never leaves memory.
 */
#pragma once

#include "server/store/store_format.h"

struct journal_entry {
    struct record record;
    struct bytes question;
    bool lasts; /* its key holds beyond one mount */
};

/* False, with the journal as it was, if memory ran out or it would grow past `most_bytes`. */
bool journal_append(struct buffer *journal, const struct expected_stamp *expected,
                    struct bytes question, const struct answer *answer, uint64_t most_bytes);
/* Takes the first entry, which points into the journal. False at the end. */
bool journal_take(struct bytes *journal, struct journal_entry *entry);
