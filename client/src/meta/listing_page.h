/* One page of a group's links, or of an object's attributes. */
#pragma once

#include "client/src/meta/object.h"
#include "proto/model/entry.h"

struct listing_page {
    struct node node;
    struct part_key key;
    msgpack_zone zone;
    uint64_t n_in_all;
    size_t n_entries;
    h5c_entry entries[];
};

struct query listing_page_query(struct source *source, struct object *owner, h5c_order order,
                                uint64_t page);
