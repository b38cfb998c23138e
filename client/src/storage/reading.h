/* The state of reading one selection of one dataset into a buffer. */
#pragma once

#include "client/src/file/gather.h"
#include "client/src/meta/place.h"
#include "client/src/select/selection.h"
#include "h5cconnector.h"

struct reading {
    struct source *source;
    struct object *object;
    const struct layout *layout;
    const uint64_t *source_lengths; /* as in struct place */

    const struct selection *selection; /* not empty */
    const h5c_datatype *type;          /* what to deliver */
    bool type_was_named;               /* the request named `type`, so misfits are clamped */
    unsigned flags;                    /* of enum h5c_flag */
    char *out;
    struct arena *arena;             /* for what the elements point to */
    enum reader_counter *served_for; /* set when libhdf5 takes part */

    struct converter converter;
};

/* Where a box's elements are: in the file at `offset` if `gather` is set, else at `memory`, which
 * lacks their first `offset` bytes, else unwritten. */
struct origin {
    const struct reading *reading;
    struct gather *gather;
    uint64_t offset;
    const char *memory;
};

void reading_aim(struct reading *reading, const struct place *place);
/* Sets the converter for a direct read, or returns STATUS_SERVE. */
int reading_prepare_direct(struct reading *reading);
/* Notes that the read is served, and why. */
void reading_mark_served(const struct reading *reading);

/* Whether the reading's references get address names instead of paths. */
bool reading_gives_addresses(const struct reading *reading);

/* What to ask a worker for: the wanted number type, or NULL for the layout's. */
const h5c_datatype *reading_served_type(const struct reading *reading);
/* Unpacks `count` elements that a worker sent, and calls `deliver` with a converter for them. */
typedef int values_handler(struct origin *origin, void *context);
int reading_take_values(const struct reading *reading, size_t count, struct bytes values,
                        values_handler *deliver, void *context);

/* Delivers a row from the struct origin in `context`. */
row_visitor deliver_row;

/* How many threads a read deserves if it takes about `work` nanoseconds. */
unsigned reading_width(const struct reading *reading, uint64_t work);

/* Rough costs in nanoseconds, good enough to choose a number of threads. */
#define SCATTERED_READ_TIME 200
#define COPY_TIME(bytes) ((bytes) / 8)
