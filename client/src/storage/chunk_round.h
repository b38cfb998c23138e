/* What the files that read chunked datasets share. */
#pragma once

#include "client/src/daemon/shared_chunks.h"
#include "client/src/decode/filters.h"
#include "client/src/meta/chunk_iter.h"
#include "client/src/storage/fetch.h"

/* Some of the chunks that one reading needs. */
struct chunk_round {
    const struct reading *reading;
    struct chunk_iter iter;
    size_t chunk_bytes;   /* decoded, in the type that the reading's converter takes */
    uint32_t all_filters; /* a bit for each */
    unsigned form;        /* not 0 if a worker has converted the elements: tells to which type */
    struct shared_chunks shared;

    struct chunk *chunks;
    size_t n_chunks, chunks_per_task;
    size_t n_selected; /* the chunks after these are only decoded ahead */
    bool fits_buffers; /* all of its chunks fit in `chunk_cache_bytes` */
    bool is_scan;      /* it seems part of one pass over more than the chunk cache can hold */
    bool only_checks_edges;
};

/* One thread's state. */
struct chunk_reader {
    const struct chunk_round *round;
    struct box box; /* of the current chunk */
    struct gather gather;
    struct decoder decoder;
    struct buffer stored, decoded;
};

void chunk_reader_init(struct chunk_reader *reader, const struct chunk_round *round);
/* Returns `status`, or the failure of the reads that were still pending. */
int chunk_reader_finish(struct chunk_reader *reader, int status);

/* Delivers the selected elements of the current chunk. */
int chunk_deliver(struct chunk_reader *reader, const struct chunk *chunk, struct origin origin);
/* How much of the current chunk must exist: some writers end it at its last element in the shape.
 */
size_t chunk_bytes_needed(const struct chunk_reader *reader);

/* The selected part of the current chunk. */
struct chunk_part {
    struct span span; /* from the first selected byte to the last */
    bool is_whole;
    char *in_result; /* where the span goes, if it goes there as it is; otherwise NULL */
};

struct chunk_part chunk_part_of(const struct chunk_reader *reader, const struct chunk *chunk);
/* Where to put the part's span for chunk_deliver_part. NULL if memory ran out. */
char *chunk_part_room(struct chunk_reader *reader, const struct chunk_part *part);
int chunk_deliver_part(struct chunk_reader *reader, const struct chunk *chunk,
                       const struct chunk_part *part);
