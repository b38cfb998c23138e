/*
 * What took a worker down, or starved it. The first time, only the object or attribute that the
 * worker was busy with is set aside, and the next time the whole version of the file. The oldest
 * record makes room for a new one.
 */
#ifndef SERVER_QUARANTINE_H
#define SERVER_QUARANTINE_H

#include "proto/model/stamp.h"

#define QUARANTINE_SIZE 1024

struct record {
    struct stamp stamp;
    int64_t lapses_at;    /* if not 0: it was live, and may be whole later with the same stamp */
    uint64_t culprit;     /* if not 0: the hash of the names that are set aside */
    int64_t made_room_at; /* if not 0: when idle things last gave way to it, in vain so far */
    unsigned mishaps; /* workers in a row that were killed or hit a limit, which may be chance */
    bool hungry;      /* a job on it ran out of memory, so the next ones get all there is */
    bool guilty;      /* the whole version is set aside */
};

struct quarantine {
    struct record records[QUARANTINE_SIZE];
    size_t n_added;
};

/* NULL if nothing is held against this version. */
struct record *quarantine_find(struct quarantine *quarantine, const struct stamp *stamp);
struct record *quarantine_obtain(struct quarantine *quarantine, const struct stamp *stamp,
                                 bool was_live);

/* `question` is NULL if the worker was busy with the file as a whole. */
void record_blame(struct record *record, const struct bytes *question);
void record_note_success(struct record *record);
/* Takes NULL. */
bool record_forbids(const struct record *record, struct bytes question);

#endif
