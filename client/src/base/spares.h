/* Large buffers that are kept between reads, since touching new memory costs more than decoding. */
#pragma once

#include "proto/util/buffer.h"

#define MOST_SPARES 64

/* Under the library's lock. */
struct spares {
    size_t count, bytes, budget;
    struct buffer buffers[MOST_SPARES]; /* the latest last */
};

/* Gives an empty buffer room for `size` bytes, and returns its data or NULL. `spares` may be NULL.
 */
char *spares_fit(struct spares *spares, struct buffer *buffer, size_t size);
/* Takes over the buffer's memory. `spares` may be NULL. */
void spares_take(struct spares *spares, struct buffer *buffer);
void spares_take_locked(struct spares *spares, struct buffer *buffer);
void spares_deinit(struct spares *spares);
