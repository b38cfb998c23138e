/* The filters that the library can undo by itself. */
#ifndef CLIENT_CODEC_H
#define CLIENT_CODEC_H

#include "client/src/error.h"
#include "client/src/filters.h"

/* One filter's work on one chunk. */
struct stage {
    struct decoder *decoder;
    const h5c_filter *filter;
    struct bytes in;
    char *room;
    size_t room_size;
    struct bytes out; /* the codec sets it, to a part of `room` or of `in` */
};

typedef int codec(struct stage *stage);

codec undo_deflate, undo_shuffle, undo_fletcher32;

static inline int fail_too_large(void)
{
    return FAIL(H5C_ERR_CORRUPT, "it decodes to more than the size of a chunk");
}

#endif
