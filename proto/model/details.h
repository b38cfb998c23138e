/*
 * An object's details are what libhdf5's own calls tell about one aspect of it, for the connector
 * to repeat. They answer QUESTION_DETAILS. An empty answer tells the connector to ask libhdf5.
 *
 *   [[number, ...], type, comment, []]
 *
 * The numbers are the fields of the structs below, in order. Enumerations have libhdf5's values.
 */
#pragma once

#include "proto/model/layout.h"

#define DETAILS_NAME_BYTES KIB /* with its NUL */

enum aspect {
    ASPECT_FILE, /* of the file as a whole, under an empty name */
    ASPECT_HEADER,
    ASPECT_SIZES, /* libhdf5 may read a whole index to find these */
};

struct file_facts {
    uint64_t size, user_block, length_size, symbol_tree_k, symbol_leaf_k, chunk_tree_k;
    uint64_t space_strategy, space_persists, space_threshold, page_size;
    uint64_t superblock_version;
};

struct header_facts {
    uint64_t kind; /* an h5c_kind */
    uint64_t address, n_hard_links, n_attributes, atime, mtime, ctime, btime;
    uint64_t version, n_messages, n_chunks, flags, total, meta, messages, free, present, shared;
    uint64_t attribute_order, most_compact_attributes, least_dense_attributes, tracks_times;
    uint64_t has_plain_properties; /* these fields and the layout tell all creation properties */
    union {
        struct {
            uint64_t storage, n_links, last_order, link_order, heap_size_hint;
            uint64_t most_compact_links, least_dense_links, expected_links, expected_name_length;
        } group;
        struct {
            uint64_t fill_state, fill_time, allocation_time;
            uint64_t optional_filters; /* bit i is set if filter i is optional */
            uint64_t named_type; /* its address; 0 for none, and 1 if the address is not known */
        } dataset;
    };
};

struct size_facts {
    uint64_t index, heap, attribute_index, attribute_heap, storage;
};

struct details {
    bool is_empty;
    union {
        struct file_facts file;
        struct header_facts header;
        struct size_facts sizes;
    };
    struct bytes type; /* a dataset's or a named one, as H5Tencode gives it */
    const char *comment;
};

void details_encode(struct buffer *out, enum aspect aspect, const struct details *details);
/* The details point into `encoded` and `zone`. Returns parser_status. */
int details_parse(struct parser *parser, enum aspect aspect, struct bytes encoded,
                  msgpack_zone *zone, struct details *details);
