/*
 * Guesses which names a reader will ask about next in one file, for looking ahead: all of a small
 * file, and in a large one the next numbers of a series, or else the rest of a small group.
 */
#pragma once

#include "server/worker/files/walk_queue.h"

/* All zeros for a file that nobody has asked about. */
struct likely_names {
    struct walk_queue queue;
    bool is_large; /* the file has more links than the queue takes */
    char *group;   /* the group that the reader last asked about, or asked in */
    /* Hashes of names: the last one asked about, the group queued last, and a too large group. */
    uint64_t asked, last_group, large_group;
};

void likely_names_deinit(struct likely_names *likely);
/* Queues the guesses that follow from a reader's question. It does no work on the file. */
void likely_names_note_ask(struct likely_names *likely, const char *name, bool is_group);
/* Call when a group has more links than the queue has room for. */
void likely_names_note_overflow(struct likely_names *likely, bool was_first_step);
