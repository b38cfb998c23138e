/*
 * Filter 32008. Elements come in blocks of a multiple of eight. A block holds one row of bits for
 * each bit of an element, and may be compressed. The last few elements follow as they are.
 */
#include <string.h>

#include "client/src/decode/codec.h"
#include "client/src/decode/transpose.h"

#define WIDTH_PARAMETER 2
#define BLOCK_LENGTH_PARAMETER 3

struct stream {
    struct bytes in;
    block_codec *expand; /* NULL if the blocks are not compressed */
    size_t width, size;  /* of an element and of all elements, in bytes */
    size_t block_length; /* in elements */
};

static block_codec *expander_of(const h5c_filter *filter)
{
    switch (filter_parameter(filter, BITSHUFFLE_COMPRESSOR_PARAMETER)) {
#ifdef H5C_WITH_LZ4
    case BITSHUFFLE_LZ4:
        return expand_lz4_block;
#endif
#ifdef H5C_WITH_ZSTD
    case BITSHUFFLE_ZSTD:
        return expand_zstd_block;
#endif
    default:
        return NULL;
    }
}

bool bitshuffle_is_known(const h5c_filter *filter)
{
    return filter_parameter(filter, BITSHUFFLE_COMPRESSOR_PARAMETER) == BITSHUFFLE_NONE ||
           expander_of(filter);
}

static int stream_init(struct stream *stream, const struct stage *stage)
{
    *stream =
        (struct stream){.in = stage->in,
                        .expand = expander_of(stage->filter),
                        .width = filter_parameter(stage->filter, WIDTH_PARAMETER),
                        .size = stage->in.size,
                        .block_length = filter_parameter(stage->filter, BLOCK_LENGTH_PARAMETER)};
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

size_t measure_bitshuffle_blocks(const struct stage *stage)
{
    struct stream stream;
    return stream_init(&stream, stage) ? 0 : MIN(stream.block_length * stream.width, stream.size);
}

/* Decodes the next block, which is at `place` in the chunk, as far as it is wanted. */
static int undo_block(const struct stage *stage, struct stream *stream, struct span place)
{
    size_t size = span_size(place);
    struct bytes block = {stream->in.data, size};
    if (!stream->expand)
        stream->in = (struct bytes){block.data + size, stream->in.size - size};
    int rc = stream->expand ? take_block(&stream->in, &block) : H5C_OK;
    struct span wanted = {MAX(place.start, stage->wanted.start), MIN(place.end, stage->wanted.end)};
    if (rc || wanted.start >= wanted.end)
        return rc;
    char *rows = spares_fit(stage->decoder->spares, &stage->decoder->block, 2 * size);
    if (!rows)
        return FAIL_NO_MEMORY();
    if (stream->expand && (rc = stream->expand(stage->decoder, block, rows, size)))
        return rc;
    char *to = stage->room + (wanted.start - stage->wanted.start);
    char *elements = span_size(wanted) == size ? to : rows + size;
    unshuffle_bits(elements, stream->expand ? rows : block.data, size / stream->width,
                   stream->width);
    if (elements != to)
        memcpy(to, elements + (wanted.start - place.start), span_size(wanted));
    return H5C_OK;
}

int undo_bitshuffle(struct stage *stage)
{
    struct stream stream;
    int rc = stream_init(&stream, stage);
    if (rc)
        return rc;
    stage->out = (struct bytes){stage->room, stream.size};
    struct span wanted = {stage->wanted.start, MIN(stage->wanted.end, stream.size)};
    size_t in_blocks = stream.size / stream.width / 8 * 8 * stream.width;
    for (size_t at = 0, size; at < MIN(in_blocks, wanted.end); at += size) {
        size = MIN(stream.block_length * stream.width, in_blocks - at);
        if ((rc = undo_block(stage, &stream, (struct span){at, at + size})))
            return rc;
    }
    size_t start = MAX(in_blocks, wanted.start);
    if (start >= wanted.end)
        return H5C_OK;
    if (stream.size - in_blocks > stream.in.size)
        return fail_cut_short();
    memcpy(stage->room + (start - wanted.start), stream.in.data + (start - in_blocks),
           wanted.end - start);
    return H5C_OK;
}
