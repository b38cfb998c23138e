/* One page of a group's links, or of an object's attributes. */
#pragma once

#include "client/src/meta/object.h"

struct listing_page {
    struct node node;
    struct listing listing;
    uint64_t number;
    char key[];
};

struct query listing_page_query(struct source *source, struct object *owner, h5c_order order,
                                uint64_t page);
/* A query for a page that has only the link of this name, or no entry. */
struct query link_query(struct source *source, struct object *group, const char *name);
/* The handler of both kinds of query. */
int listing_page_from_answer(struct query *query, int status, struct bytes body);
