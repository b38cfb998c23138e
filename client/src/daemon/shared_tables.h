/*
 * The record tables of the user's own daemon, mapped, so that a new reader needs no message for
 * each file. They are fetched once a few questions have missed, and again after ever more misses.
 * An old set is never wrong, since a key names one version of one file.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/record.h"

struct table_set {
    struct node node;
    uint64_t serial; /* the daemon's number for them */
    atomic_size_t n_misses, patience;
    size_t count;
    struct mapped_table {
        struct bytes content;
        bool was_stored;
    } tables[];
};

/* A reference to the client's set, which may be empty. NULL if memory ran out. */
struct table_set *table_set_get(h5c_client *client);
/* Takes note of misses. If that makes it fetch a newer set, it returns a reference to that. */
struct table_set *table_set_renew(h5c_client *client, struct table_set *set, size_t n_misses);

/* Whether the version is one that the daemon would answer for from its tables. */
bool table_set_may_cover(const struct source *source);
/* The answer points into the set. */
bool table_set_find(const struct table_set *set, const struct source *source, struct bytes question,
                    struct answer *answer);
