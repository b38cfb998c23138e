/*
 * An itinerary is the names in one file that its reader is likely to want next, in order: all of a
 * small file, and in a large one the next numbers of a series, or else the rest of a small group.
 * These are only guesses, so nothing here fails.
 */
#pragma once

#include "proto/util/buffer.h"
#include "server/worker/hdf5/compat.h"

/* All zeros for a file that nobody has asked about. */
struct itinerary {
    enum {
        EXTENT_UNKNOWN,
        EXTENT_SMALL,
        EXTENT_LARGE
    } extent;
    struct buffer names; /* with NULs */
    size_t next, n_links;
    bool expects_group; /* as the next name */
    char *group;        /* of the last name asked about, whose members are yet to be added */
    uint64_t asked, last_group, large_group; /* hashes of names */
};

void itinerary_deinit(struct itinerary *itinerary);
/* Takes note of a name that a reader has asked about. It does no work on the file. */
void itinerary_note_ask(struct itinerary *itinerary, const char *name, bool is_group);
/* The next name, which lasts until the next call, or NULL. */
const char *itinerary_next(struct itinerary *itinerary, hid_t file);
/* Adds the members of the group at the path `group`, which `from` knows as `name`. False if too
 * many. */
bool itinerary_enter(struct itinerary *itinerary, hid_t from, const char *name, const char *group);
