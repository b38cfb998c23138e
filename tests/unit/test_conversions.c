#include <math.h>

#include "client/src/decode/converter.h"
#include "proto/model/exact.h"
#include "tests/unit/unit.h"

static const h5c_datatype *native(h5c_type type)
{
    return datatype_number(type, HOST_BIG_ENDIAN);
}

static int convert(const h5c_datatype *from, const void *in, const h5c_datatype *to, void *out,
                   size_t count)
{
    struct arena arena = {0};
    struct converter converter;
    int rc = converter_init(&converter, from, to, &arena, NULL);
    if (rc == H5C_OK)
        rc = converter_run(&converter, out, to->size, in, from->size, count);
    arena_free(&arena);
    return rc;
}

TEST(every_half_float_is_what_ieee_754_says)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t half = (uint16_t)bits, stored;
        int exponent = half >> 10 & 31, fraction = half & 1023;
        double value = exponent == 31 ? INFINITY
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24),
               found;
        value = half >> 15 ? -value : value;
        int rc = convert(native(H5C_FLOAT16), &half, native(H5C_FLOAT64), &found, 1);
        assert_int_equal(rc, exponent == 31 && fraction ? STATUS_SERVE : H5C_OK);
        if (rc)
            continue;
        assert_memory_equal(&found, &value, sizeof value);
        assert_true(exact_store(value, H5C_FLOAT16, &stored));
        assert_int_equal(stored, half);
        assert_true(isinf(value) || !exact_store(value + 0x1p-25L, H5C_FLOAT16, &stored));
    }
}

TEST(an_integer_takes_exactly_its_range)
{
    for (h5c_type type = H5C_INT8; type <= H5C_UINT64; type++) {
        long double span = ldexpl(1, 8 * (int)native(type)->size);
        long double low = native(type)->is_signed ? -span / 2 : 0, high = low + span - 1;
        uint64_t room;
        assert_true(exact_store(low, type, &room) && exact_store(high, type, &room));
        assert_false(exact_store(low - 1, type, &room) || exact_store(high + 1, type, &room));
        assert_false(exact_store(NAN, type, &room));
    }
    int8_t whole;
    assert_true(exact_store(-128.9L, H5C_INT8, &whole));
    assert_int_equal(whole, -128);
}

static bool store(long double value, const h5c_datatype *type, char *to)
{
    char bytes[sizeof value] = {0};
    bool fits = exact_store(value, type->number, bytes);
    for (size_t i = 0; i < type->size; i++)
        to[i] = bytes[type->big_endian == HOST_BIG_ENDIAN ? i : type->size - 1 - i];
    return fits;
}

/* More than one block, with gaps on neither side or on both. */
static void check_pair(const h5c_datatype *from, const h5c_datatype *to, size_t gap)
{
    enum {
        COUNT = 300,
        MOST_STEP = 32
    };
    static char in[COUNT * MOST_STEP], out[COUNT * MOST_STEP], expected[COUNT * MOST_STEP];
    size_t from_step = from->size + gap, to_step = to->size + gap;
    memset(out, 0, sizeof out);
    memset(expected, 0, sizeof expected);
    for (size_t i = 0; i < COUNT;) {
        long double value = (long double)((int64_t)random_bits() >> random_below(64));
        i += store(value, from, in + i * from_step) && store(value, to, expected + i * to_step);
    }
    struct converter converter;
    assert_int_equal(converter_init(&converter, from, to, NULL, NULL), H5C_OK);
    assert_int_equal(converter_run(&converter, out, to_step, in, from_step, COUNT), H5C_OK);
    assert_memory_equal(out, expected, COUNT * to_step);
}

TEST(values_that_fit_survive_every_pair_of_types_and_orders)
{
    for (h5c_type from = H5C_INT8; is_number_type(from); from++)
        for (h5c_type to = H5C_INT8; is_number_type(to); to++)
            for (unsigned way = 0; way < 8; way++)
                check_pair(datatype_number(from, way & 1), datatype_number(to, way & 2),
                           way & 4 ? 3 : 0);
}

TEST(misfits_are_clamped_or_left_to_libhdf5)
{
    int8_t out[3];
    assert_int_equal(
        convert(native(H5C_INT32), (int32_t[]){-999, 5, 999}, native(H5C_INT8), out, 3), H5C_OK);
    assert_memory_equal(out, "\x80\x05\x7f", 3);
    assert_int_equal(convert(native(H5C_FLOAT64), &(double){NAN}, native(H5C_INT8), out, 1),
                     STATUS_SERVE);
}

TEST(members_are_matched_by_name_and_strings_padded_anew)
{
    h5c_datatype spaced = {H5C_CLASS_FIXED_STRING, .size = 4, .padding = H5C_SPACE_PADDED};
    h5c_datatype ended = {H5C_CLASS_FIXED_STRING, .size = 3, .padding = H5C_NUL_TERMINATED};
    h5c_member had[] = {{"n", native(H5C_INT8), 0, 0}, {"s", &spaced, 1, 0}};
    h5c_member wanted[] = {{"s", &ended, 0, 0}, {"n", datatype_number(H5C_INT16, true), 4, 0}};
    h5c_datatype from = {H5C_CLASS_COMPOUND, .size = 5, .n_members = 2, .members = had};
    h5c_datatype to = {H5C_CLASS_COMPOUND, .size = 6, .n_members = 2, .members = wanted};
    char out[12];
    assert_int_equal(convert(&from, "\7x   \377wxyz", &to, out, 2), H5C_OK);
    assert_memory_equal(out, "x\0\0\0\0\7wx\0\0\377\377", sizeof out);
    wanted[0].name = "t";
    assert_int_equal(convert(&from, "", &to, out, 0), H5C_ERR_TYPE);
    assert_int_equal(convert(&spaced, "", native(H5C_INT32), out, 0), H5C_ERR_TYPE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_float_is_what_ieee_754_says),
        cmocka_unit_test(an_integer_takes_exactly_its_range),
        cmocka_unit_test(values_that_fit_survive_every_pair_of_types_and_orders),
        cmocka_unit_test(misfits_are_clamped_or_left_to_libhdf5),
        cmocka_unit_test(members_are_matched_by_name_and_strings_padded_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
