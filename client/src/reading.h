/* One selection of one dataset, on its way into a buffer. */
#ifndef CLIENT_READING_H
#define CLIENT_READING_H

#include "client/src/gather.h"
#include "client/src/object.h"
#include "client/src/selection.h"

struct reading {
    struct source *source;
    struct object *object;
    const struct selection *selection; /* not empty */
    const h5c_datatype *type;          /* what to deliver */
    struct converter converter;
    char *out;
};

/* Sets the converter. False if the read must be served. */
bool reading_prepare_direct(struct reading *reading);
/* Reads directly unless `*served` is set or that turns out to be in doubt, which sets it. */
int reading_run(struct reading *reading, bool *served);

/* These two may return STATUS_SERVE. */
int read_unchunked(const struct reading *reading);
int read_chunked(const struct reading *reading);
int read_served(const struct reading *reading);

/* Adds all of a read from contiguous, written storage to somebody else's gather. */
int gather_contiguous(const struct reading *reading, struct gather *gather);

/* Where a box's elements are: at `offset` through the gather, else in memory, else unwritten. */
struct origin {
    const struct reading *reading;
    struct gather *gather;
    uint64_t offset;
    const char *memory;
};

/* Delivers a row from the struct origin in `context`. */
row_visitor deliver_row;

/* How many threads a read deserves if it takes about `work` nanoseconds. */
unsigned reading_width(const struct reading *reading, uint64_t work);

/* Rough costs in nanoseconds, good enough to choose a number of threads. */
#define SCATTERED_READ_TIME 200
#define COPY_TIME(bytes) ((bytes) / 8)
#define DECODE_TIME(bytes) (bytes)

#endif
