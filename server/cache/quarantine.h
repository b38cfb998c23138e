/*
 * Files that crashed a worker or exceeded its memory. After the first crash only the object or
 * attribute that the worker was reading is set aside, and after a crash on another, the whole
 * version of the file. When the quarantine is full, a new entry replaces the oldest.
 */
#pragma once

#include "server/jobs/known_files.h"

#define QUARANTINE_SIZE 1024

struct quarantine_entry {
    struct stamp stamp;
    int64_t lapses_at;     /* if not 0: the file was live, so may become valid with this stamp */
    uint64_t culprit;      /* if not 0: the hash of the names that are set aside */
    int64_t made_room_at;  /* if not 0: when memory was last freed for it, with no success yet */
    unsigned strikes;      /* workers in a row that were killed or hit a limit, maybe by chance */
    bool needs_all_memory; /* a job ran out of memory, so later jobs run exclusively */
    bool forbids_all;      /* the whole version is set aside */
    bool forbids_walks;
};

struct quarantine {
    struct quarantine_entry entries[QUARANTINE_SIZE];
    size_t n_added;
    struct known_files known; /* borrowed; it counts each entry, so that no line opens that file */
};

/* NULL if this version has no entry. */
struct quarantine_entry *quarantine_find(struct quarantine *quarantine, const struct stamp *stamp);
struct quarantine_entry *quarantine_obtain(struct quarantine *quarantine, const struct stamp *stamp,
                                           bool was_live);

/* `question` is NULL if the worker was busy with the file as a whole. */
void quarantine_blame(struct quarantine_entry *entry, const struct bytes *question);
void quarantine_note_success(struct quarantine_entry *entry);
/* Whether the question is about the object that is set aside. `entry` may be NULL. */
bool quarantine_forbids(const struct quarantine_entry *entry, struct bytes question);
