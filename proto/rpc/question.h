/*
 * What a reader can ask about one version of one file. The daemon does not parse questions or
 * answers, bar a study's: it passes them to a worker, and remembers the answer under the question's
 * bytes.
 */
#pragma once

#include "proto/model/details.h"

#define NAME_MAX_BYTES (64 * KIB - 1)
#define CHUNKS_PER_PAGE 256

/* Beside the public orders. Where a file tracks none, netCDF-C lists attributes as they are stored.
 */
#define ATTRIBUTES_AS_STORED ((h5c_order)(H5C_ATTRIBUTES + 1))

enum question_kind {
    QUESTION_DESCRIBE,      /* answered by a struct layout */
    QUESTION_CHUNKS,        /* by a page of struct chunk_address, shorter at the end of the grid */
    QUESTION_READ,          /* by the selected elements, as values (see proto/model/values.h) */
    QUESTION_CONVERT,       /* by the elements that the question brings, likewise */
    QUESTION_LIST,          /* by a page of entries (see proto/model/entry.h) */
    QUESTION_CHOSEN_CHUNKS, /* by a struct chunk_address for each of the chunks that it lists */
    QUESTION_PATH,          /* by the object's first path, which is empty if it has none */
    QUESTION_BUNDLE,        /* by a catalog of answers about the object and what is below it */
    QUESTION_DETAILS,       /* by a struct profile */
    QUESTION_STUDY,         /* by a list of extras, which the daemon keeps one by one */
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

/* The worker could not place this chunk, so a read that touches it must be served. */
#define CHUNK_UNKNOWN UINT64_MAX

/*
 * A layout's `served_because` if a SWMR writer is the only reason. A reader may then decode the
 * chunks after all, provided that it asks again afterwards where they are.
 */
#define SERVED_UNLESS_CONFIRMED "its chunks may move under a SWMR writer"
/* Nothing else in a layout tells that its type stands in for another. */
#define SERVED_FOR_ODD_NUMBERS "its numbers are not in a standard format"

/* How far a reader will go for an answer. */
enum reach {
    REACH_WORKER,
    REACH_DAEMON,  /* only if it has the answer already */
    REACH_AT_HAND, /* with no message about the file */
};

struct question {
    enum question_kind kind;
    const char *name;
    const char *attribute; /* QUESTION_DESCRIBE: if not NULL, describe this instead */

    uint64_t page;         /* QUESTION_CHUNKS and QUESTION_LIST */
    h5c_order order;       /* QUESTION_LIST */
    uint64_t most_answers; /* QUESTION_BUNDLE, with 0 for all that fit; for a study, of objects */
    enum aspect aspect;    /* QUESTION_PROFILE */
    bool browses;          /* QUESTION_STUDY: links, attributes and sizes are wanted too */

    /* For chunks: the shape that numbers them, which SWMR may have outgrown. NULL: its own. */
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

/* Whether it asks for data, which is never cached, rather than for metadata. */
bool question_reads_data(struct bytes encoded);
bool question_lists(struct bytes encoded);
bool question_studies(struct bytes encoded);
