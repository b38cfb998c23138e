/* Turns stored elements into the ones that a read delivers. Members are matched by name. */
#pragma once

#include "client/src/base/arena.h"
#include "client/src/decode/numbers.h"
#include "proto/model/datatype.h"
#include "proto/model/status.h"

union pointer {
    const char *string;
    h5c_sequence sequence; /* of items as stored */
    const h5c_reference *reference;
};

/* Finds what an element in the stored form points to. `follow` may return STATUS_SERVE. */
struct follower {
    int (*follow)(struct follower *follower, const h5c_datatype *type, const char *stored,
                  union pointer *pointer);
};

struct converter {
    size_t from_size, to_size;
    bool is_copy;
    const h5c_datatype *from, *to;
    number_conversion *conversion; /* a vectorized conversion, if there is one */
    const struct converter *parts; /* for the base, or for each member of `to` */
    size_t from_offset, to_offset; /* of a member */
    struct arena *arena;           /* for converted sequences */
    struct follower *follower;     /* NULL unless `from` is a stored form */
};

/* H5C_ERR_TYPE if the types do not match. A converter with a follower is for one thread. */
int converter_init(struct converter *converter, const h5c_datatype *from, const h5c_datatype *to,
                   struct arena *arena, struct follower *follower);

static inline struct converter converter_copying(size_t size)
{
    return (struct converter){.from_size = size, .to_size = size, .is_copy = true};
}

/* Steps are in bytes; `from_step` may be zero. May return STATUS_SERVE. */
int converter_run(const struct converter *converter, char *to, size_t to_step, const char *from,
                  size_t from_step, size_t count);

/* The name of the type's class, in the plural, for messages. */
const char *class_name(const h5c_datatype *type);
/* Finds a member by name, starting the search at index `guess`. */
const h5c_member *find_member(const h5c_datatype *compound, const char *name, size_t guess);
