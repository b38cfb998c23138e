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
    buffer_deinit(&decoder->buffers[0]);
    buffer_deinit(&decoder->buffers[1]);
    buffer_deinit(&decoder->block);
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

int filters_decode(struct decoder *decoder, const struct layout *layout, uint32_t skipped,
                   struct bytes stored, char *chunk, size_t size, size_t needed)
{
    uint32_t left = ~skipped & (uint32_t)((UINT64_C(1) << layout->n_filters) - 1);
    struct stage stage = {.decoder = decoder, .out = stored};
    for (int spare = 0; left;) {
        int last = 31 - __builtin_clz(left);
        left &= ~(UINT32_C(1) << last);
        stage.filter = &layout->filters[last];
        stage.in = stage.out;
        stage.room_size = left ? size_bound(layout, left, size) : size;
        stage.room = left ? buffer_reserve(&decoder->buffers[spare], stage.room_size) : chunk;
        int rc = stage.room ? codec_of(stage.filter)(&stage) : FAIL_NO_MEMORY();
        if (rc)
            return rc;
        spare ^= stage.out.data == stage.room;
    }
    if (stage.out.size < needed || stage.out.size > size)
        return FAIL(H5C_ERR_CORRUPT, "it decodes to %zu bytes instead of %zu", stage.out.size,
                    stage.out.size < needed ? needed : size);
    if (stage.out.data != chunk)
        memcpy(chunk, stage.out.data, stage.out.size);
    return H5C_OK;
}
