/*
 * Links and attributes, as listings give them. A page of a listing is [n_in_all, [entry, ...]], and
 * only the last page is short. An entry is as short as its content allows:
 *
 *   name                                   a hard link, or an attribute
 *   [name, link, target, target_file]      any other link
 *   [..., has_order, order, encoding, size, value, layout]       either, with its details
 */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

#define ENTRIES_PER_PAGE 4096

/* A private order. netCDF-C lists attributes as stored where a file tracks no order. */
#define ATTRIBUTES_AS_STORED ((h5c_order)(H5C_ATTRIBUTES + 1))
/* libhdf5's native order by name, for the connector. Such listings have details, and one page. */
#define NATIVE_LINKS ((h5c_order)(H5C_ATTRIBUTES + 2))
#define NATIVE_ATTRIBUTES ((h5c_order)(H5C_ATTRIBUTES + 3))
#define NATIVE_MAX_ENTRIES 16384

static inline bool order_is_native(h5c_order order)
{
    return order >= NATIVE_LINKS;
}

/* What H5Lget_info and H5Aget_info add to an entry. */
struct entry_details {
    bool has_order;
    uint64_t order, encoding;
    uint64_t size;      /* of an attribute's data, or the address that a hard link leads to */
    struct bytes value; /* as H5Lget_val gives it, or an attribute's type as H5Tencode does */
    /* An attribute's, or empty. Values are as in libhdf5's memory; the address is its named type's.
     */
    struct bytes layout;
};

struct listed_entry {
    h5c_entry basic;
    const struct entry_details *details; /* only in a native order */
};

struct listing {
    uint64_t n_in_all;
    size_t n_entries;
    const struct listed_entry *entries;
    /* The entries sorted, only in a native order. Either is NULL if two entries have equal keys. */
    const struct listed_entry *const *by_name, *const *by_order;
};

void entry_encode(struct buffer *out, const struct listed_entry *entry);
/* Writes the start of a page, which `n_entries` encoded entries must follow. */
void listing_begin(struct buffer *out, uint64_t n_in_all, size_t n_entries);
/* The listing points into `zone`. Returns parser_status. */
int listing_parse(struct parser *parser, h5c_order order, uint64_t page, struct bytes encoded,
                  msgpack_zone *zone, struct listing *listing);
/* The entry of this name in a listing that has `by_name`, or NULL. */
const struct listed_entry *listing_find(const struct listing *listing, const char *name);
