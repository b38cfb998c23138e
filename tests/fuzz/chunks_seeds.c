/* A valid chunk for every codec, and for every pair of them. */
#include <blosc.h>
#include <endian.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <string.h>
#include <zstd.h>

#include "client/src/decode/filters.h"
#include "tests/fuzz/fuzz.h"

#define CHUNK_BYTES 600
#define BLOCK_BYTES 256
#define ROOM_BYTES 4096

struct encoder;
/* Returns the encoded size. */
typedef size_t encoding(const struct encoder *encoder, struct bytes in, char *out);

struct encoder {
    h5c_filter filter;
    encoding *encode, *encode_block;
};

/* Any bytes are the shuffle of some others, which will do for the first filter. */
static size_t as_is(const struct encoder *encoder, struct bytes in, char *out)
{
    (void)encoder;
    memcpy(out, in.data, in.size);
    return in.size;
}

static size_t with_deflate(const struct encoder *encoder, struct bytes in, char *out)
{
    struct libdeflate_compressor *compressor =
        libdeflate_alloc_compressor((int)encoder->filter.parameters[0]);
    size_t size = libdeflate_zlib_compress(compressor, in.data, in.size, out, ROOM_BYTES);
    libdeflate_free_compressor(compressor);
    return size;
}

static size_t with_fletcher32(const struct encoder *encoder, struct bytes in, char *out)
{
    const unsigned char *bytes = (const unsigned char *)in.data;
    uint32_t plain = 0, weighted = 0;
    for (size_t i = 0; i < in.size; i += 2) {
        plain = (plain + (bytes[i] << 8) + (i + 1 < in.size ? bytes[i + 1] : 0)) % 0xffff;
        weighted = (weighted + plain) % 0xffff;
    }
    memcpy(out + as_is(encoder, in, out), &(uint32_t){htole32(weighted << 16 | plain)}, 4);
    return in.size + 4;
}

static size_t with_lzf(const struct encoder *encoder, struct bytes in, char *out)
{
    (void)encoder;
    return lzf_compress(in.data, in.size, out, ROOM_BYTES);
}

static size_t with_blosc(const struct encoder *encoder, struct bytes in, char *out)
{
    return blosc_compress_ctx(5, (int)encoder->filter.parameters[0], 2, in.size, in.data, out,
                              ROOM_BYTES, encoder->filter.name, BLOCK_BYTES, 1);
}

static size_t with_lz4(const struct encoder *encoder, struct bytes in, char *out)
{
    (void)encoder;
    return LZ4_compress_default(in.data, out, (int)in.size, ROOM_BYTES / 2);
}

static size_t with_zstd(const struct encoder *encoder, struct bytes in, char *out)
{
    (void)encoder;
    return ZSTD_compress(out, ROOM_BYTES / 2, in.data, in.size, 3);
}

/* Bitshuffle, whose elements here are single bytes, leaves the last few outside its blocks. */
static size_t in_blocks(const struct encoder *encoder, struct bytes in, char *out)
{
    size_t rest = encoder->filter.n_parameters > 0 ? in.size % 8 : 0, end = in.size - rest;
    char *next = mempcpy(out, &(uint64_t){htobe64(in.size)}, 8);
    next = mempcpy(next, &(uint32_t){htobe32(BLOCK_BYTES)}, 4);
    for (size_t at = 0; at < end; at += BLOCK_BYTES) {
        struct bytes block = {in.data + at, MIN(BLOCK_BYTES, end - at)};
        size_t size = encoder->encode_block(encoder, block, next + 4);
        next = (char *)mempcpy(next, &(uint32_t){htobe32(size)}, 4) + size;
    }
    return (char *)mempcpy(next, in.data + end, rest) - out;
}

#define PARAMETERS(...) LENGTH(((uint32_t[]){__VA_ARGS__})), ((uint32_t[]){__VA_ARGS__})

static const struct encoder encoders[] = {
    {{1, "", PARAMETERS(6)}, with_deflate, NULL},
    {{2, "", PARAMETERS(4)}, as_is, NULL},
    {{3, "", 0, NULL}, with_fletcher32, NULL},
    {{32000, "", 0, NULL}, with_lzf, NULL},
    {{32001, "blosclz", PARAMETERS(BLOSC_SHUFFLE)}, with_blosc, NULL},
    {{32001, "lz4", PARAMETERS(BLOSC_BITSHUFFLE)}, with_blosc, NULL},
    {{32001, "zstd", PARAMETERS(BLOSC_NOSHUFFLE)}, with_blosc, NULL},
    {{32004, "", 0, NULL}, in_blocks, with_lz4},
    {{32008, "", PARAMETERS(0, 4, 1, 64, 0)}, as_is, NULL},
    {{32008, "", PARAMETERS(0, 4, 1, 0, 2)}, in_blocks, with_lz4},
    {{32008, "", PARAMETERS(0, 4, 1, 0, 3)}, in_blocks, with_zstd},
    {{32015, "", 0, NULL}, with_zstd, NULL},
};

static void save_pipeline(const struct encoder *const *pipeline, size_t length)
{
    char stages[3][ROOM_BYTES];
    h5c_filter filters[2];
    for (size_t i = 0; i < CHUNK_BYTES; i++)
        stages[0][i] = (char)(i % 7 * (i / 90));
    struct bytes stored = {stages[0], CHUNK_BYTES};
    for (size_t i = 0; i < length; i++) {
        filters[i] = pipeline[i]->filter;
        stored.size = pipeline[i]->encode(pipeline[i], stored, stages[i + 1]);
        stored.data = stages[i + 1];
    }
    const uint64_t shape[] = {CHUNK_BYTES};
    struct layout layout = {.storage = H5C_CHUNKED,
                            .type = datatype_number(H5C_UINT8, false),
                            .rank = 1,
                            .shape = shape,
                            .max_shape = shape,
                            .chunk_shape = shape,
                            .n_filters = length,
                            .filters = filters};
    struct decoder decoder = {0};
    struct stored_chunk chunk = {&layout, 0, stored, CHUNK_BYTES, CHUNK_BYTES};
    CHECK(filters_decode(&decoder, &chunk, (struct span){0, CHUNK_BYTES}, stages[0]) == H5C_OK);
    decoder_deinit(&decoder);

    struct buffer seed = {0};
    layout_encode(&seed, &layout);
    end_part(&seed);
    buffer_append(&seed, &(uint32_t){0}, sizeof(uint32_t));
    end_part(&seed);
    buffer_append(&seed, stored.data, stored.size);
    seed_save(&seed);
}

static bool shuffles(const struct encoder *encoder)
{
    return encoder->filter.id == 2 || encoder->filter.id == 32008;
}

void seeds_write(void)
{
    for (size_t i = 0; i < LENGTH(encoders); i++) {
        const struct encoder *pipeline[2] = {&encoders[i]};
        save_pipeline(pipeline, 1);
        for (size_t j = 0; j < LENGTH(encoders); j++) {
            pipeline[1] = &encoders[j];
            if (!shuffles(pipeline[1]))
                save_pipeline(pipeline, 2);
        }
    }
}
