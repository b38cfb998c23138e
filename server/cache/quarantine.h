/*
 * What took a worker down, or did not fit. The first time, only the object or attribute that the
 * worker was busy with is set aside, and the next time the whole version of the file. The oldest
 * incident makes room for a new one.
 */
#pragma once

#include "proto/model/stamp.h"

#define QUARANTINE_SIZE 1024

struct incident {
    struct stamp stamp;
    int64_t lapses_at;    /* if not 0: it was live, and may be whole later with the same stamp */
    uint64_t culprit;     /* if not 0: the hash of the names that are set aside */
    int64_t made_room_at; /* if not 0: when idle things last gave way to it, in vain so far */
    unsigned strikes; /* workers in a row that were killed or hit a limit, which may be chance */
    bool needs_all_memory; /* a job on it ran out of memory, so the next ones get all there is */
    bool forbids_all;      /* the whole version is set aside */
    bool forbids_walks;
};

struct quarantine {
    struct incident incidents[QUARANTINE_SIZE];
    size_t n_added;
};

/* NULL if nothing is held against this version. */
struct incident *quarantine_find(struct quarantine *quarantine, const struct stamp *stamp);
struct incident *quarantine_obtain(struct quarantine *quarantine, const struct stamp *stamp,
                                   bool was_live);

/* `question` is NULL if the worker was busy with the file as a whole. */
void incident_blame(struct incident *incident, const struct bytes *question);
void incident_note_success(struct incident *incident);
/* Takes NULL. */
bool incident_forbids(const struct incident *incident, struct bytes question);
