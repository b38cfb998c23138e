/* Each filter against known streams, or against a plain model of its encoder. */
#include <libdeflate.h>

#include "client/src/decode/filters.h"
#include "proto/model/status.h"
#include "tests/unit/unit.h"

#define MOST_BYTES 12000
#define BYTES(text) ((struct bytes){text, sizeof(text) - 1})

static struct decoder decoder;
static char chunk[MOST_BYTES];

static int decode(const h5c_filter *filters, size_t n_filters, uint32_t skipped,
                  struct bytes stored, size_t size)
{
    struct layout layout = {.filters = filters, .n_filters = n_filters};
    return filters_decode(&decoder, &(struct stored_chunk){&layout, skipped, stored, size, size},
                          (struct span){0, size}, chunk);
}

static void shuffle(struct buffer *data, size_t width)
{
    char plain[MOST_BYTES];
    memcpy(plain, data->data, data->size);
    for (size_t count = data->size / width, i = 0; i < count * width; i++)
        data->data[i % width * count + i / width] = plain[i];
}

static void deflate(struct buffer *data)
{
    char packed[2 * MOST_BYTES];
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t size =
        libdeflate_zlib_compress(compressor, data->data, data->size, packed, sizeof packed);
    libdeflate_free_compressor(compressor);
    buffer_reset(data);
    buffer_append(data, packed, size);
}

static void add_checksum(struct buffer *data)
{
    const unsigned char *bytes = (const unsigned char *)data->data;
    uint32_t sums[2] = {0};
    for (size_t i = 0; i < data->size; i += 2) {
        sums[0] += (uint32_t)bytes[i] << 8 | (i + 1 < data->size ? bytes[i + 1] : 0);
        sums[0] = (sums[0] & 0xffff) + (sums[0] >> 16);
        sums[1] += sums[0];
        sums[1] = (sums[1] & 0xffff) + (sums[1] >> 16);
    }
    buffer_append(data, &(uint32_t){htole32(sums[1] << 16 | sums[0])}, 4);
}

TEST(any_of_the_builtin_filters_may_be_skipped)
{
    for (uint32_t round = 0; round < 800; round++) {
        uint32_t width = 1 + (uint32_t)random_below(19), skipped = round % 8;
        const h5c_filter filters[] = {{2, "", 1, &width}, {.id = 1}, {.id = 3}};
        char plain[MOST_BYTES];
        size_t size = 1 + random_below(MOST_BYTES - 1);
        random_fill(plain, size);
        struct buffer stored = {0};
        buffer_append(&stored, plain, size);
        if (!(skipped & 1))
            shuffle(&stored, width);
        if (!(skipped & 2))
            deflate(&stored);
        if (!(skipped & 4))
            add_checksum(&stored);
        struct bytes bytes = buffer_bytes(&stored);
        assert_int_equal(decode(filters, 3, skipped, bytes, size), H5C_OK);
        assert_memory_equal(chunk, plain, size);
        assert_int_equal(decode(filters, 3, skipped, bytes, size - 1), H5C_ERR_CORRUPT);
        assert_int_equal(decode(filters, 3, skipped, bytes, size + 1), H5C_ERR_CORRUPT);
        stored.data[random_below(stored.size)] ^= 1;
        if (!(skipped & 4))
            assert_int_equal(decode(filters, 3, skipped, bytes, size), H5C_ERR_CORRUPT);
        buffer_deinit(&stored);
    }
}

static bool is_built(const h5c_filter *filter)
{
    return !filters_first_unknown(&(struct layout){.filters = filter, .n_filters = 1});
}

TEST(bitshuffle_transposes_each_block)
{
    if (!is_built(&(h5c_filter){.id = 32008}))
        skip();
    for (int round = 0; round < 200; round++) {
        size_t width = 1 + random_below(20), block = 8 + 8 * random_below(round % 2 ? 9 : 99),
               count = 1 + random_below(MOST_BYTES / width - 1);
        unsigned char plain[MOST_BYTES] = {0}, stored[MOST_BYTES] = {0};
        random_fill(plain, count * width);
        size_t in_blocks = count / 8 * 8;
        for (size_t i = 0; i < in_blocks; i++) {
            size_t first = i / block * block, length = MIN(block, in_blocks - first);
            for (size_t bit = 0; bit < 8 * width; bit++) {
                size_t at = 8 * first * width + bit * length + i - first;
                stored[at / 8] |= (plain[i * width + bit / 8] >> bit % 8 & 1) << at % 8;
            }
        }
        memcpy(stored + in_blocks * width, plain + in_blocks * width, count % 8 * width);
        h5c_filter filter = {32008, "", 4, (uint32_t[]){0, 0, (uint32_t)width, (uint32_t)block}};
        assert_int_equal(
            decode(&filter, 1, 0, (struct bytes){(char *)stored, count * width}, count * width),
            H5C_OK);
        assert_memory_equal(chunk, plain, count * width);

        struct layout layout = {.filters = &filter, .n_filters = 1};
        size_t size = count * width, start = random_below(size);
        struct span part = {start, start + 1 + random_below(size - start)};
        struct stored_chunk whole = {&layout, 0, {(char *)stored, size}, size, size};
        memset(chunk, '-', sizeof chunk);
        assert_int_equal(filters_decode(&decoder, &whole, part, chunk), H5C_OK);
        assert_memory_equal(chunk, plain + start, span_size(part));
        assert_int_equal(chunk[span_size(part)], '-');
    }
}

TEST(known_streams_decode_and_no_prefix_does)
{
    static const char plain[] = "xxxxxxxxxxxxxxxxxxxx";
    const struct {
        unsigned id;
        struct bytes stored;
    } streams[] = {
        {32000, BYTES("\0x\xe0\x0a\0")}, /* LZF: a literal, and a match of 19 */
        {32001, BYTES("\2\1\2\1\x14\0\0\0\x14\0\0\0\x24\0\0\0xxxxxxxxxxxxxxxxxxxx")}, /* Blosc */
        {32004, BYTES("\0\0\0\0\0\0\0\x14\0\0\0\x14\0\0\0\x0a\x1ax\1\0\x50xxxxx")},   /* LZ4 */
        {32015, BYTES("\x28\xb5\x2f\xfd\x20\x14\xa3\0\0x")}, /* Zstandard: one repeated byte */
    };
    for (size_t i = 0; i < LENGTH(streams); i++) {
        h5c_filter filter = {.id = streams[i].id};
        struct bytes stored = streams[i].stored;
        if (!is_built(&filter))
            continue;
        memset(chunk, 0, sizeof chunk);
        assert_int_equal(decode(&filter, 1, 0, stored, strlen(plain)), H5C_OK);
        assert_string_equal(chunk, plain);
        assert_int_equal(decode(&filter, 1, 0, stored, strlen(plain) - 1), H5C_ERR_CORRUPT);
        while (stored.size-- > 0)
            assert_int_equal(decode(&filter, 1, 0, stored, strlen(plain)), H5C_ERR_CORRUPT);
    }
    assert_false(is_built(&(h5c_filter){.id = 4})); /* szip is served */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_of_the_builtin_filters_may_be_skipped),
        cmocka_unit_test(bitshuffle_transposes_each_block),
        cmocka_unit_test(known_streams_decode_and_no_prefix_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
