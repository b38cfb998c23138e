#include "client/src/filters.h"

#include <libdeflate.h>
#include <string.h>

#include "client/src/codec.h"

static codec *codec_of(const h5c_filter *filter)
{
    switch (filter->id) {
    case 1:
        return undo_deflate;
    case 2:
        return undo_shuffle;
    case 3:
        return undo_fletcher32;
    default:
        return NULL;
    }
}

void decoder_deinit(struct decoder *decoder)
{
    writer_deinit(&decoder->buffers[0]);
    writer_deinit(&decoder->buffers[1]);
    libdeflate_free_decompressor(decoder->inflater);
}

const h5c_filter *filters_first_unknown(const struct layout *layout)
{
    for (size_t i = 0; i < layout->n_filters; i++)
        if (!codec_of(&layout->filters[i]))
            return &layout->filters[i];
    return NULL;
}

size_t filters_size_bound(size_t size)
{
    return size + size / 2 + 64 * KIB;
}

int filters_decode(struct decoder *decoder, const struct layout *layout, uint32_t skipped,
                   struct bytes stored, char *chunk, size_t size)
{
    uint32_t left = ~skipped & (uint32_t)((UINT64_C(1) << layout->n_filters) - 1);
    struct stage stage = {.decoder = decoder, .out = stored};
    for (int spare = 0; left;) {
        int last = 31 - __builtin_clz(left);
        left &= ~(UINT32_C(1) << last);
        stage.filter = &layout->filters[last];
        stage.in = stage.out;
        stage.room_size = left ? filters_size_bound(size) : size;
        stage.room = left ? writer_reserve(&decoder->buffers[spare], stage.room_size) : chunk;
        int rc = stage.room ? codec_of(stage.filter)(&stage) : FAIL_NO_MEMORY();
        if (rc)
            return rc;
        spare ^= stage.out.data == stage.room;
    }
    if (stage.out.size != size)
        return FAIL(H5C_ERR_CORRUPT, "it decodes to %zu bytes instead of %zu", stage.out.size,
                    size);
    if (stage.out.data != chunk)
        memcpy(chunk, stage.out.data, size);
    return H5C_OK;
}
