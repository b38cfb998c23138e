#include "client/src/decode/filters.h"

#include <libdeflate.h>
#include <string.h>
#ifdef H5C_WITH_ZSTD
#include <zstd.h>
#endif

#include "client/src/decode/codec.h"

enum {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
};

#define BLOSC_COMPRESSOR_PARAMETER 6
#define BLOSC_FIRST_SLOW_COMPRESSOR 4 /* zlib, and then Zstandard */

static codec *codec_of(const h5c_filter *filter)
{
    switch (filter->id) {
    case FILTER_DEFLATE:
        return undo_deflate;
    case FILTER_SHUFFLE:
        return undo_shuffle;
    case FILTER_FLETCHER32:
        return undo_fletcher32;
#ifdef H5C_WITH_LZF
    case FILTER_LZF:
        return undo_lzf;
#endif
#ifdef H5C_WITH_BLOSC
    case FILTER_BLOSC:
        return undo_blosc;
#endif
#ifdef H5C_WITH_LZ4
    case FILTER_LZ4:
        return undo_lz4;
#endif
#ifdef H5C_WITH_BITSHUFFLE
    case FILTER_BITSHUFFLE:
        return bitshuffle_is_known(filter) ? undo_bitshuffle : NULL;
#endif
#ifdef H5C_WITH_ZSTD
    case FILTER_ZSTD:
        return undo_zstd;
#endif
    default:
        return NULL;
    }
}

void decoder_deinit(struct decoder *decoder)
{
    spares_take(decoder->spares, &decoder->buffers[0]);
    spares_take(decoder->spares, &decoder->buffers[1]);
    spares_take(decoder->spares, &decoder->block);
    libdeflate_free_decompressor(decoder->inflater);
#ifdef H5C_WITH_ZSTD
    ZSTD_freeDCtx(decoder->zstd);
#endif
}

const h5c_filter *filters_first_unknown(const struct layout *layout)
{
    for (size_t i = 0; i < layout->n_filters; i++)
        if (!codec_of(&layout->filters[i]))
            return &layout->filters[i];
    return NULL;
}

static bool is_quick(const h5c_filter *filter)
{
    switch (filter->id) {
    case FILTER_SHUFFLE:
    case FILTER_FLETCHER32:
    case FILTER_LZ4:
        return true;
    case FILTER_BLOSC:
        return filter_parameter(filter, BLOSC_COMPRESSOR_PARAMETER) < BLOSC_FIRST_SLOW_COMPRESSOR;
    case FILTER_BITSHUFFLE:
        return filter_parameter(filter, BITSHUFFLE_COMPRESSOR_PARAMETER) != BITSHUFFLE_ZSTD;
    default:
        return false;
    }
}

bool filters_are_slow(const struct layout *layout)
{
    for (size_t i = 0; i < layout->n_filters; i++)
        if (!is_quick(&layout->filters[i]) || !codec_of(&layout->filters[i]))
            return true;
    return false;
}

uint64_t filters_time(const struct layout *layout, uint64_t bytes)
{
    return filters_are_slow(layout) ? 2 * bytes : bytes / 3;
}

static block_measure *block_measure_of(const struct layout *layout)
{
    switch (layout->n_filters == 1 ? layout->filters->id : 0) {
#ifdef H5C_WITH_BLOSC
    case FILTER_BLOSC:
        return measure_blosc_blocks;
#endif
#ifdef H5C_WITH_BITSHUFFLE
    case FILTER_BITSHUFFLE:
        return measure_bitshuffle_blocks;
#endif
    default:
        return NULL;
    }
}

bool filters_have_blocks(const struct layout *layout)
{
    return block_measure_of(layout);
}

size_t filters_block_bytes(const struct stored_chunk *stored)
{
    block_measure *measure = stored->skipped & 1 ? NULL : block_measure_of(stored->layout);
    struct stage stage = {
        .filter = stored->layout->filters, .in = stored->bytes, .room_size = stored->most};
    return measure ? measure(&stage) : 0;
}

/* The most that `size` bytes can have grown to under the filters whose bits are set. */
static size_t size_bound(const struct layout *layout, uint32_t applied, size_t size)
{
    /* LZ4 and bitshuffle add four bytes to each block, however small the writer made it. */
    for (size_t i = 0; i < layout->n_filters; i++) {
        unsigned id = layout->filters[i].id;
        if (applied >> i & 1 && (id == FILTER_LZ4 || id == FILTER_BITSHUFFLE))
            return 5 * size + 64 * KIB;
    }
    return size + size / 2 + 64 * KIB;
}

int filters_decode(struct decoder *decoder, const struct stored_chunk *stored, struct span span,
                   char *to)
{
    const struct layout *layout = stored->layout;
    uint32_t left = ~stored->skipped & (uint32_t)((UINT64_C(1) << layout->n_filters) - 1);
    bool is_whole = span_size(span) == stored->most;
    bool is_by_blocks = !is_whole && filters_block_bytes(stored) > 0;
    struct stage stage = {.decoder = decoder, .out = stored->bytes};
    for (int spare = 0; left;) {
        int last = 31 - __builtin_clz(left);
        left &= ~(UINT32_C(1) << last);
        stage.filter = &layout->filters[last];
        stage.in = stage.out;
        stage.room_size = left ? size_bound(layout, left, stored->most) : stored->most;
        stage.room = !left && (is_whole || is_by_blocks)
                         ? to
                         : spares_fit(decoder->spares, &decoder->buffers[spare], stage.room_size);
        stage.wanted = is_by_blocks ? span : (struct span){0, stage.room_size};
        int rc = stage.room ? codec_of(stage.filter)(&stage) : FAIL_NO_MEMORY();
        if (rc)
            return rc;
        spare ^= stage.out.data == stage.room;
    }
    if (stage.out.size < stored->least || stage.out.size > stored->most)
        return FAIL(H5C_ERR_CORRUPT, "it decodes to %zu bytes instead of %zu", stage.out.size,
                    stage.out.size < stored->least ? stored->least : stored->most);
    if (stage.out.data != to && span.start < stage.out.size)
        memcpy(to, stage.out.data + span.start, MIN(span.end, stage.out.size) - span.start);
    return H5C_OK;
}
