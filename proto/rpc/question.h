/*
 * What a reader can ask about one version of one file. Workers answer questions. The event loop
 * looks only at a question's kind, and caches the answer under the question's bytes. The store
 * parses both, to decide what may be written to disk.
 */
#pragma once

#include "proto/model/details.h"
#include "proto/model/entry.h"

#define NAME_MAX_BYTES (64 * KIB - 1)
#define CHUNKS_PER_PAGE 256
#define WALK_MAX_CHUNK_PAGES 16 /* 64 KiB of the daemon's memory for each dataset */

enum question_kind {
    QUESTION_DESCRIBE,      /* answered by a struct layout */
    QUESTION_CHUNKS,        /* by a page of struct chunk_address, shorter at the end of the grid */
    QUESTION_READ,          /* by the selected elements, as values (see proto/model/values.h) */
    QUESTION_CONVERT,       /* by the question's own elements, converted, as values */
    QUESTION_LIST,          /* by a page of entries (see proto/model/entry.h) */
    QUESTION_CHOSEN_CHUNKS, /* by a struct chunk_address for each of the chunks that it lists */
    QUESTION_PATH,          /* by the object's first path, which is empty if it has none */
    QUESTION_DETAILS = 8,   /* by a struct details */
    QUESTION_WALK = 10, /* by a struct walk_summary; what the walk learns comes in the catalog */
    QUESTION_LINK,      /* by a page of entries that has only the link of that name, or none */
};

/* What a walk learns about each object, and how far it goes. */
enum walk_flag {
    WALK_LAYOUTS = 1,
    WALK_CHUNKS = 2,
    WALK_LISTINGS = 4,         /* of a group's links */
    WALK_ATTRIBUTES = 8,       /* listings and values of attributes */
    WALK_HEADERS = 16,         /* ASPECT_HEADER */
    WALK_NATIVE_LISTINGS = 32, /* of links and attributes */
    WALK_SIZES = 64,           /* ASPECT_SIZES, of the first object and wherever it is cheap */
    WALK_BELOW = 128,          /* also visit all that lies below the first object */
    WALK_ABOVE = 256, /* add ASPECT_FILE, and ASPECT_HEADER of the first object's ancestors */
    WALK_ALL_FLAGS = 511,
};

struct walk_scope {
    unsigned flags;        /* of enum walk_flag */
    uint64_t chunk_pages;  /* of each dataset; with 0, one page of a dataset that has few chunks */
    uint64_t most_answers; /* 0: no limit, but the summary may leave steps for further questions */
};

/*
 * Chunks are numbered in row-major order. Little-endian on the wire. All zeros is a chunk that was
 * never written.
 */
struct chunk_address {
    uint64_t offset; /* from the start of the file, or CHUNK_UNKNOWN */
    uint32_t size;
    uint32_t skipped_filters; /* bit i: filter i was not applied */
};

/* The worker could not find this chunk's address, so a read that touches it must be served. */
#define CHUNK_UNKNOWN UINT64_MAX

/*
 * A layout's `served_because` if a SWMR writer is the only reason. A reader may then decode the
 * chunks after all, provided that it checks afterwards that they have not moved.
 */
#define SERVED_UNLESS_CONFIRMED "its chunks may move under a SWMR writer"
/* A layout's `served_because` if its type only approximates the stored one. */
#define SERVED_FOR_ODD_NUMBERS "its numbers are not in a standard format"

struct question {
    enum question_kind kind;
    const char *name;
    const char *attribute; /* QUESTION_DESCRIBE: if not NULL, describe this attribute instead */
    bool skips_count;      /* QUESTION_DESCRIBE: a group's `n_links` may be LINKS_UNCOUNTED */
    const char *link;      /* QUESTION_LINK: the link's name in the group `name` */

    uint64_t page;          /* QUESTION_CHUNKS and QUESTION_LIST */
    h5c_order order;        /* QUESTION_LIST */
    enum aspect aspect;     /* QUESTION_DETAILS */
    struct walk_scope walk; /* QUESTION_WALK */

    /* The shape by which chunks are numbered, or NULL for the present one, which SWMR may grow. */
    const uint64_t *shape;
    int rank;
    /* QUESTION_CHOSEN_CHUNKS: at most a page of little-endian 64-bit numbers, unaligned. */
    struct bytes chosen;

    /* QUESTION_READ and QUESTION_CONVERT: a number type to deliver; NULL for the layout's type. */
    const h5c_datatype *type;

    /* QUESTION_CONVERT: packed elements of this number type, or else as the dataset stores them. */
    const h5c_datatype *from;
    struct bytes elements;

    /* QUESTION_READ */
    bool points;
    bool gives_addresses; /* references get address names in place of paths */
    uint64_t n_selections;
    /*
     * Little-endian 64-bit numbers, unaligned. A point has one for each axis. A box has start,
     * stride and count for the first axis, then for the next. Results follow in the order given.
     */
    struct bytes selections;
};

void question_encode(struct buffer *out, const struct question *question);
/* The question lasts until the parser's next message. Returns parser_status. */
int question_parse(struct parser *parser, struct bytes encoded, struct question *question);

/* Whether a question asks for data, which is never cached, rather than for metadata. */
bool question_reads_data(struct bytes encoded);
bool question_is(struct bytes encoded, enum question_kind kind);
/* The root's Describe with a link count also answers the one without. No bytes for any other. */
struct bytes question_alternative(struct bytes encoded);
