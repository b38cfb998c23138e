/*
 * The record tables of the user's own daemon, mapped, so that a new reader needs no message for
 * each file. They are fetched once a few questions have missed, and again after ever more misses.
 * An old set is never wrong, since a key names one version of one file. It holds no memory either:
 * the daemon revokes each table that it drops.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/record.h"

struct table_set {
    struct node node;
    uint64_t serial; /* the daemon's number for them */
    atomic_size_t n_misses, patience;
    atomic_bool has_lost_table;
    size_t count;
    struct mapped_table {
        struct bytes content;
        bool was_stored;
    } tables[];
};

/* A reference to the client's set, which may be empty. NULL if memory ran out. */
struct table_set *table_set_get(h5c_client *client);
/* Counts misses. If they are enough to fetch a newer set, returns a reference to the new set. */
struct table_set *table_set_renew(h5c_client *client, struct table_set *set, size_t n_misses);

/* Whether the version is one that the daemon would answer for from its tables. */
bool table_set_may_cover(const struct source *source);
/* The body is put in `copy`, which may be the buffer that holds the question. */
bool table_set_find(const struct table_set *set, const struct source *source, struct bytes question,
                    struct buffer *copy, struct answer *answer);
