/*
 * Guesses which names a reader will ask about next in one file, for looking ahead: all of a small
 * file, and in a large one the next numbers of a series, or else the rest of a small group.
 */
#pragma once

#include "server/worker/files/walk_queue.h"

#define REMEMBERED_ASKS 6

/* All zeros for a file that nobody has asked about. */
struct likely_names {
    struct walk_queue queue;
    bool is_large; /* the file has more links than the queue takes */
    char *group;   /* the group that the reader last asked about, or asked in */
    /* Hashes of names: the last datasets asked about, the group queued last, a too large group. */
    uint64_t asked[REMEMBERED_ASKS], last_group, large_group;
    unsigned n_asked;
    bool was_group;        /* the last name asked about */
    struct buffer members; /* of the last small group in a large file, each with its NUL */
};

void likely_names_deinit(struct likely_names *likely);
/* Queues the guesses that follow from a reader's question. It does no work on the file. */
void likely_names_note_ask(struct likely_names *likely, const char *name, bool is_group);
bool likely_names_was_asked(const struct likely_names *likely, const char *name);
/* Call when the first step has queued a group's links. Other groups may well have the same. */
void likely_names_note_members(struct likely_names *likely);
/* Call when a group has more links than the queue has room for. */
void likely_names_note_overflow(struct likely_names *likely, bool was_first_step);
