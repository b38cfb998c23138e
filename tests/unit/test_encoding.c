#include "h5ctypes.h"
#include "proto/wire/encoding.h"
#include "tests/unit/unit.h"

static struct parser parser;

static int status_of(const char *data, size_t size, size_t max_values)
{
    parser_start(&parser, (struct bytes){data, size}, max_values);
    return parser_status(&parser);
}

TEST(values_have_the_bytes_that_msgpack_specifies)
{
    static const char expected[] = "\x98\xc0\xc3\xcd\x01\x00\xff\xa2hi\xc4\x01x\x92\x01\xcc\x80"
                                   "\xcb\x3f\xf8\0\0\0\0\0\0";
    struct buffer out = {0};
    encode_array(&out, 8);
    encode_nil(&out);
    encode_bool(&out, true);
    encode_uint(&out, 256);
    encode_int(&out, -1);
    encode_word(&out, "hi");
    encode_text(&out, "x");
    encode_uints(&out, (uint64_t[]){1, 128}, 2);
    encode_double(&out, 1.5);
    assert_int_equal(out.size, sizeof expected - 1);
    assert_memory_equal(out.data, expected, out.size);
    buffer_deinit(&out);
}

TEST(values_of_every_width_come_back_and_no_prefix_parses)
{
    for (int shift = 0; shift < 64; shift++) {
        uint64_t natural = random_bits() >> shift;
        int64_t integer = (int64_t)random_bits() >> shift;
        char bytes[400];
        size_t size = random_below(sizeof bytes);
        random_fill(bytes, size);
        struct buffer out = {0};
        encode_array(&out, 3);
        encode_uint(&out, natural);
        encode_int(&out, integer);
        encode_bytes(&out, bytes, size);

        struct cursor in = parser_start(&parser, buffer_bytes(&out), 3);
        assert_int_equal(decode_uint(&in, natural), natural);
        assert_int_equal(decode_int(&in, integer, integer), integer);
        struct bytes found = decode_bytes(&in);
        assert_int_equal(found.size, size);
        assert_memory_equal(found.data, bytes, size);
        assert_int_equal(parser_status(&parser), H5C_OK);
        for (size_t cut = 0; cut < out.size; cut++)
            assert_int_equal(status_of(out.data, cut, 3), H5C_ERR_PROTOCOL);
        buffer_deinit(&out);
    }
}

TEST(after_a_failure_everything_is_zero)
{
    struct cursor in = parser_start(&parser, (struct bytes){"\x93\x07\x05\xa1x", 5}, 3);
    assert_int_equal(decode_uint(&in, 6), 0);
    assert_int_equal(decode_uint(&in, 6), 0);
    assert_string_equal(decode_text(&in, parser.zone), "");
    assert_int_equal(parser_status(&parser), H5C_ERR_PROTOCOL);
}

TEST(a_text_may_not_hold_a_nul)
{
    struct cursor in = parser_start(&parser, (struct bytes){"\x91\xa2x\0", 4}, 1);
    assert_true(cursor_ok(&in));
    decode_text(&in, parser.zone);
    assert_false(cursor_ok(&in));
}

TEST(declared_lengths_and_depth_are_bounded)
{
    assert_int_equal(status_of("\xdd\xff\xff\xff\xff", 5, SIZE_MAX), H5C_ERR_PROTOCOL);
    assert_int_equal(status_of("\x92\x01\x02", 3, 1), H5C_ERR_PROTOCOL);
    assert_int_equal(status_of("\x90\x01", 2, 9), H5C_ERR_PROTOCOL);
    char nested[WIRE_MAX_DEPTH + 2] = {0};
    memset(nested, 0x91, WIRE_MAX_DEPTH + 1);
    assert_int_equal(status_of(nested + 1, sizeof nested - 1, 99), H5C_OK);
    assert_int_equal(status_of(nested, sizeof nested, 99), H5C_ERR_PROTOCOL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_have_the_bytes_that_msgpack_specifies),
        cmocka_unit_test(values_of_every_width_come_back_and_no_prefix_parses),
        cmocka_unit_test(after_a_failure_everything_is_zero),
        cmocka_unit_test(a_text_may_not_hold_a_nul),
        cmocka_unit_test(declared_lengths_and_depth_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
