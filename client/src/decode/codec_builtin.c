/* The filters that every libhdf5 has. */
#include <endian.h>
#include <libdeflate.h>
#include <string.h>

#include "client/src/base/simd.h"
#include "client/src/decode/codec.h"
#include "client/src/decode/transpose.h"

/* The weighted sum of this many 16-bit words fits in 32 bits. */
#define FLETCHER_BLOCK_WORDS 256

int undo_deflate(struct stage *stage)
{
    struct decoder *decoder = stage->decoder;
    if (!decoder->inflater && !(decoder->inflater = libdeflate_alloc_decompressor()))
        return FAIL_NO_MEMORY();
    stage->out.data = stage->room;
    switch (libdeflate_zlib_decompress_ex(decoder->inflater, stage->in.data, stage->in.size,
                                          stage->room, stage->room_size, NULL, &stage->out.size)) {
    case LIBDEFLATE_SUCCESS:
        return H5C_OK;
    case LIBDEFLATE_INSUFFICIENT_SPACE:
        return fail_too_large();
    default:
        return fail_damaged("deflate");
    }
}

int undo_shuffle(struct stage *stage)
{
    if (stage->filter->n_parameters != 1)
        return FAIL(H5C_ERR_CORRUPT, "its shuffle filter names no element size");
    size_t width = stage->filter->parameters[0], size = stage->in.size;
    if (width <= 1 || size / width <= 1) {
        stage->out = stage->in;
        return H5C_OK;
    }
    if (size > stage->room_size)
        return fail_too_large();
    size_t shuffled = size - size % width;
    unshuffle(stage->room, stage->in.data, size / width, width);
    memcpy(stage->room + shuffled, stage->in.data + shuffled, size - shuffled);
    stage->out = (struct bytes){stage->room, size};
    return H5C_OK;
}

/* Modulo 65,535, except that only zero itself gives zero. */
static uint64_t fold_sum(uint64_t sum)
{
    return sum ? (sum - 1) % 0xffff + 1 : 0;
}

VECTORIZED static uint32_t fletcher32(const unsigned char *bytes, size_t size)
{
    uint64_t plain = 0, weighted = 0;
    for (size_t left = size / 2, n; left > 0; left -= n, bytes += 2 * n) {
        n = MIN(left, FLETCHER_BLOCK_WORDS);
        uint32_t block_plain = 0, block_weighted = 0;
        for (size_t i = 0; i < n; i++) {
            uint32_t word = (uint32_t)bytes[2 * i] << 8 | bytes[2 * i + 1];
            block_plain += word;
            block_weighted += (uint32_t)(n - i) * word;
        }
        weighted = fold_sum(weighted + n * plain + block_weighted);
        plain = fold_sum(plain + block_plain);
    }
    if (size % 2) {
        plain = fold_sum(plain + ((uint64_t)*bytes << 8));
        weighted = fold_sum(weighted + plain);
    }
    return (uint32_t)(weighted << 16 | plain);
}

int undo_fletcher32(struct stage *stage)
{
    uint32_t stored;
    if (stage->in.size < sizeof stored)
        return FAIL(H5C_ERR_CORRUPT, "it is too short for its checksum");
    stage->out = (struct bytes){stage->in.data, stage->in.size - sizeof stored};
    memcpy(&stored, stage->in.data + stage->out.size, sizeof stored);
    uint32_t sum = fletcher32((const unsigned char *)stage->out.data, stage->out.size);
    /* Before 1.6.3, libhdf5 swapped the bytes of each half on little-endian machines. */
    uint32_t old_sum = (sum & 0x00ff00ff) << 8 | (sum & 0xff00ff00) >> 8;
    if (le32toh(stored) != sum && le32toh(stored) != old_sum)
        return FAIL(H5C_ERR_CORRUPT, "its Fletcher-32 checksum is wrong");
    return H5C_OK;
}
