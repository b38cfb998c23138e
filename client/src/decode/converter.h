/* Turns stored elements into the ones that a read delivers. Members are matched by name. */
#pragma once

#include "client/src/base/arena.h"
#include "client/src/decode/numbers.h"
#include "proto/model/datatype.h"
#include "proto/model/status.h"

struct converter {
    size_t from_size, to_size;
    bool is_copy;
    const h5c_datatype *from, *to;
    number_conversion *conversion; /* the quick way, if there is one */
    const struct converter *parts; /* for the base, or for each member of `to` */
    size_t from_offset, to_offset; /* of a member */
    struct arena *arena;           /* for converted sequences */
};

/* H5C_ERR_TYPE if the types do not match. */
int converter_init(struct converter *converter, const h5c_datatype *from, const h5c_datatype *to,
                   struct arena *arena);

static inline struct converter converter_copying(size_t size)
{
    return (struct converter){.from_size = size, .to_size = size, .is_copy = true};
}

/* Steps are in bytes; `from_step` may be zero. It may return STATUS_SERVE. */
int converter_run(const struct converter *converter, char *to, size_t to_step, const char *from,
                  size_t from_step, size_t count);

/* In the plural, for messages. */
const char *class_name(const h5c_datatype *type);
/* It looks at the member numbered `guess` first. */
const h5c_member *find_member(const h5c_datatype *compound, const char *name, size_t guess);
