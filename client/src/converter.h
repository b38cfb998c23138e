/* Turns stored elements into the ones that a read delivers. */
#ifndef CLIENT_CONVERTER_H
#define CLIENT_CONVERTER_H

#include "client/src/numbers.h"
#include "proto/datatype.h"

/* Not a failure: a direct read might not be exact, so libhdf5 must do it. */
#define STATUS_SERVE 3

struct converter {
    size_t from_size, to_size;
    bool is_copy;
    bool swaps;
    number_conversion *conversion; /* NULL if only the byte order may differ */
};

/* False if only libhdf5 can do it. */
bool converter_init(struct converter *converter, const h5c_datatype *from, const h5c_datatype *to);
/* One that copies elements of this size. */
struct converter converter_copying(size_t size);

/* Steps are in bytes; `from_step` may be zero. Returns H5C_OK or STATUS_SERVE. */
int converter_run(const struct converter *converter, char *to, size_t to_step, const char *from,
                  size_t from_step, size_t count);

#endif
