/*
 * The catalogs that have come with replies about one version of a file: the last whole one, and the
 * last few others. Their answers stay unparsed until a question wants one. The daemon hears how
 * many were used, and looks ahead only for as long as that pays.
 */
#pragma once

#include "client/src/daemon/connection.h"
#include "proto/rpc/catalog.h"

#define MOST_PARTIAL_CATALOGS 8

struct catalog_set {
    size_t count;
    struct kept_catalog *catalogs[MOST_PARTIAL_CATALOGS + 1]; /* references, the latest first */
};

/* The catalog request to put in the next ask about this file. */
struct catalog_request file_catalogs_request(struct source *source, enum catalog_scope scope);
/* Keeps the catalog that may end a reply. Returns the newest chunks in that, or no bytes. */
struct bytes file_catalogs_take(struct source *source, struct reply *reply);

void catalog_set_get(const struct source *source, struct catalog_set *set);
void catalog_set_release(struct catalog_set *set);
/* The answer points into the set, or into `copy`. */
bool catalog_set_find(const struct catalog_set *set, const struct source *source,
                      struct bytes question, struct buffer *copy, struct answer *answer);
