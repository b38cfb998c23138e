/*
 * Filter 32008. Elements come in blocks of a multiple of eight. A block holds one row of bits for
 * each bit of an element, and may be compressed. The last few elements follow as they are.
 */
#include <string.h>

#include "client/src/base/simd.h"
#include "client/src/decode/codec.h"

enum {
    PARAMETER_WIDTH = 2,
    PARAMETER_BLOCK_LENGTH,
    PARAMETER_COMPRESSOR
};
enum {
    COMPRESSOR_NONE = 0,
    COMPRESSOR_LZ4 = 2,
    COMPRESSOR_ZSTD = 3
};

struct stream {
    struct bytes in;
    block_codec *expand; /* NULL if the blocks are not compressed */
    size_t width, size;  /* of an element and of all elements, in bytes */
    size_t block_length; /* in elements */
};

static uint32_t parameter(const h5c_filter *filter, size_t index)
{
    return index < filter->n_parameters ? filter->parameters[index] : 0;
}

static block_codec *expander_of(const h5c_filter *filter)
{
    switch (parameter(filter, PARAMETER_COMPRESSOR)) {
#ifdef H5C_WITH_LZ4
    case COMPRESSOR_LZ4:
        return expand_lz4_block;
#endif
#ifdef H5C_WITH_ZSTD
    case COMPRESSOR_ZSTD:
        return expand_zstd_block;
#endif
    default:
        return NULL;
    }
}

bool bitshuffle_is_known(const h5c_filter *filter)
{
    return parameter(filter, PARAMETER_COMPRESSOR) == COMPRESSOR_NONE || expander_of(filter);
}

/* Exchanges the bits of `high` under `mask` with those of `low` that are `distance` further up. */
static inline __attribute__((always_inline)) void exchange(uint8_t *low, uint8_t *high,
                                                           int distance, uint8_t mask)
{
    uint8_t differing = ((uint8_t)(*low >> distance) ^ *high) & mask;
    *high ^= differing;
    *low ^= (uint8_t)(differing << distance);
}

/* Makes bytes from eight rows of bits. Each lane of a vector transposes one square of 8 by 8. */
VECTORIZED static void join_bits(uint8_t *restrict to, const uint8_t *restrict rows,
                                 size_t row_size)
{
    for (size_t i = 0; i < row_size; i++) {
        uint8_t square[8];
        for (size_t k = 0; k < 8; k++)
            square[k] = rows[k * row_size + i];
        for (size_t k = 0; k < 4; k++)
            exchange(&square[k], &square[k + 4], 4, 0x0f);
        for (size_t k = 0; k < 4; k++)
            exchange(&square[k + (k & 2)], &square[k + (k & 2) + 2], 2, 0x33);
        for (size_t k = 0; k < 4; k++)
            exchange(&square[2 * k], &square[2 * k + 1], 1, 0x55);
        for (size_t k = 0; k < 8; k++)
            to[8 * i + k] = square[k];
    }
}

static int stream_init(struct stream *stream, const struct stage *stage)
{
    *stream = (struct stream){.in = stage->in,
                              .expand = expander_of(stage->filter),
                              .width = parameter(stage->filter, PARAMETER_WIDTH),
                              .size = stage->in.size,
                              .block_length = parameter(stage->filter, PARAMETER_BLOCK_LENGTH)};
    if (stream->width == 0)
        return FAIL(H5C_ERR_CORRUPT, "its bitshuffle filter names no element size");
    if (stream->expand) {
        size_t block_size;
        int rc = take_blocks_header(&stream->in, stage->room_size, &stream->size, &block_size);
        if (rc)
            return rc;
        stream->block_length = block_size / stream->width;
    }
    /* The format fixes this default block length. */
    if (stream->block_length == 0)
        stream->block_length = MAX(8 * KIB / stream->width / 8 * 8, 128);
    if (stream->size > stage->room_size)
        return fail_too_large();
    if (stream->size % stream->width || stream->block_length % 8)
        return fail_damaged("bitshuffle");
    return H5C_OK;
}

static int undo_block(struct decoder *decoder, struct stream *stream, char *to, size_t length)
{
    size_t size = length * stream->width;
    char *planes = buffer_reserve(&decoder->block, size);
    if (!planes)
        return FAIL_NO_MEMORY();
    const char *rows = stream->expand ? to : stream->in.data;
    if (stream->expand) {
        struct bytes block;
        int rc = take_block(&stream->in, &block);
        if (rc == H5C_OK)
            rc = stream->expand(decoder, block, to, size);
        if (rc)
            return rc;
    } else {
        stream->in = (struct bytes){rows + size, stream->in.size - size};
    }
    for (size_t at = 0; at < size; at += length)
        join_bits((uint8_t *)planes + at, (const uint8_t *)rows + at, length / 8);
    unshuffle(to, planes, length, stream->width);
    return H5C_OK;
}

int undo_bitshuffle(struct stage *stage)
{
    struct stream stream;
    int rc = stream_init(&stream, stage);
    if (rc)
        return rc;
    size_t in_blocks = stream.size / stream.width / 8 * 8;
    for (size_t done = 0, length; done < in_blocks; done += length) {
        length = MIN(stream.block_length, in_blocks - done);
        rc = undo_block(stage->decoder, &stream, stage->room + done * stream.width, length);
        if (rc)
            return rc;
    }
    size_t rest = stream.size - in_blocks * stream.width;
    if (rest > stream.in.size)
        return fail_cut_short();
    memcpy(stage->room + stream.size - rest, stream.in.data, rest);
    stage->out = (struct bytes){stage->room, stream.size};
    return H5C_OK;
}
