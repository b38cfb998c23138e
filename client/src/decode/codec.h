/* The filters that the library can undo by itself. A codec trusts nothing in its input or its
 * parameters, and returns STATUS_SERVE for a stream that may be valid but that it cannot decode. */
#pragma once

#include "client/src/base/error.h"
#include "client/src/decode/converter.h"
#include "client/src/decode/filters.h"

/* One filter's work on one chunk. */
struct stage {
    struct decoder *decoder;
    const h5c_filter *filter;
    struct bytes in;
    char *room;
    size_t room_size;
    /* All of the room, unless the stream has blocks. `room` then holds only these bytes. */
    struct span wanted;
    struct bytes out; /* set by the codec, to a part of `room` or of `in`, with the whole size */
};

typedef int codec(struct stage *stage);

codec undo_deflate, undo_shuffle, undo_fletcher32;
codec undo_lzf, undo_blosc, undo_lz4, undo_bitshuffle, undo_zstd;

/* The decoded size of a stream's blocks, or 0 if it is damaged or has to be decoded whole. */
typedef size_t block_measure(const struct stage *stage);

block_measure measure_bitshuffle_blocks, measure_blosc_blocks;

static inline uint32_t filter_parameter(const h5c_filter *filter, size_t index)
{
    return index < filter->n_parameters ? filter->parameters[index] : 0;
}

#define BITSHUFFLE_COMPRESSOR_PARAMETER 4
enum {
    BITSHUFFLE_NONE = 0,
    BITSHUFFLE_LZ4 = 2,
    BITSHUFFLE_ZSTD = 3
};

/* Whether this build has the compressor that a bitshuffle filter names. */
bool bitshuffle_is_known(const h5c_filter *filter);

/* Expands one block to exactly `size` bytes. */
typedef int block_codec(struct decoder *decoder, struct bytes block, char *to, size_t size);

block_codec expand_lz4_block, expand_zstd_block;

/* The LZ4 and bitshuffle filters frame their blocks alike. Both calls advance `in`. */
int take_blocks_header(struct bytes *in, size_t room_size, size_t *size, size_t *block_size);
int take_block(struct bytes *in, struct bytes *block);

/* A function of a library that is loaded when it is first needed. */
struct late_function {
    const char *soname, *name;
    void *_Atomic address;
};

/* NULL if the library cannot be loaded. */
void *late_function_find(struct late_function *function);

static inline int fail_too_large(void)
{
    return FAIL(H5C_ERR_CORRUPT, "it decodes to more than the size of a chunk");
}

static inline int fail_cut_short(void)
{
    return FAIL(H5C_ERR_CORRUPT, "its stream ends too soon");
}

static inline int fail_damaged(const char *format_name)
{
    return FAIL(H5C_ERR_CORRUPT, "its %s stream is damaged", format_name);
}
