/* Datatypes and layouts on the wire. The library reads by them, so unsound ones must not parse. */
#include "proto/model/layout.h"
#include "tests/unit/unit.h"

static struct parser parser;
static const h5c_datatype string = {H5C_CLASS_STRING, .size = sizeof(char *), .has_pointers = true};

/* The result lasts until the next call. */
static int pass(const struct layout *sent, struct layout *parsed)
{
    static msgpack_zone *zone;
    msgpack_zone_free(zone);
    zone = msgpack_zone_new(KIB);
    struct buffer out = {0}, again = {0};
    layout_encode(&out, sent);
    int rc = layout_parse(&parser, buffer_bytes(&out), zone, parsed);
    if (rc == H5C_OK) {
        layout_encode(&again, parsed);
        assert_int_equal(again.size, out.size);
        assert_memory_equal(again.data, out.data, out.size);
    }
    buffer_deinit(&out);
    buffer_deinit(&again);
    return rc;
}

static bool is_accepted(struct layout layout)
{
    return pass(&layout, &(struct layout){0}) == H5C_OK;
}

static bool type_is_accepted(h5c_datatype type)
{
    return is_accepted((struct layout){.kind = H5C_NAMED_DATATYPE, .type = &type});
}

static struct layout dataset(h5c_storage storage)
{
    static const uint64_t shape[] = {2, 3};
    return (struct layout){.storage = storage,
                           .type = datatype_number(H5C_INT16, true),
                           .rank = 2,
                           .shape = shape,
                           .max_shape = shape};
}

TEST(a_nested_type_comes_back)
{
    const h5c_datatype *byte = datatype_number(H5C_INT8, false);
    h5c_datatype names = {H5C_CLASS_ARRAY, .size = 2 * string.size, .base = &string, .rank = 1,
                          .shape = (uint64_t[]){2}};
    h5c_datatype colour = {H5C_CLASS_ENUM,    .size = 1,
                           .is_signed = true, .base = byte,
                           .n_members = 1,    .members = &(h5c_member){"red", .value = -3}};
    h5c_member members[] = {{"names", &names, 1, 0}, {"colour", &colour, 0, 0}};
    h5c_datatype compound = {H5C_CLASS_COMPOUND, .size = 32, .n_members = 2, .members = members};
    struct layout parsed;
    assert_int_equal(pass(&(struct layout){.kind = H5C_NAMED_DATATYPE, .type = &compound}, &parsed),
                     H5C_OK);
    assert_true(parsed.type->has_pointers);
    assert_int_equal(parsed.type->members[1].type->number, H5C_INT8);
    assert_int_equal(parsed.type->members[1].type->members[0].value, -3);

    members[0].offset = 0; /* a pointer under another member */
    assert_false(type_is_accepted(compound));
    members[0].offset = compound.size - 1;
    assert_false(type_is_accepted(compound));
    names.size++;
    assert_false(type_is_accepted(names));
    assert_false(type_is_accepted((h5c_datatype){H5C_CLASS_INTEGER, .size = 3}));
}

TEST(nesting_is_bounded)
{
    h5c_datatype types[DATATYPE_MAX_DEPTH + 2] = {string};
    for (size_t i = 1; i < LENGTH(types); i++) {
        types[i] =
            (h5c_datatype){H5C_CLASS_SEQUENCE, .size = sizeof(h5c_sequence), .base = &types[i - 1]};
        assert_int_equal(type_is_accepted(types[i]), i <= DATATYPE_MAX_DEPTH);
    }
}

TEST(chunks_must_be_addressable_unless_served)
{
    uint64_t chunk_shape[] = {1, 2};
    struct layout layout = dataset(H5C_CHUNKED), parsed;
    layout.chunk_shape = chunk_shape;
    layout.n_filters = 1;
    layout.filters = &(h5c_filter){1, "deflate", 1, (uint32_t[]){9}};
    assert_int_equal(pass(&layout, &parsed), H5C_OK);
    assert_memory_equal(parsed.chunk_shape, chunk_shape, sizeof chunk_shape);
    assert_int_equal(parsed.filters[0].parameters[0], 9);
    chunk_shape[0] = GIB;
    assert_false(is_accepted(layout));
    layout.served_because = "it is large";
    assert_true(is_accepted(layout));
    chunk_shape[0] = 0;
    assert_false(is_accepted(layout));
}

TEST(bytes_in_the_file_are_never_pointers_and_never_overflow)
{
    struct layout layout = dataset(H5C_CONTIGUOUS);
    layout.offset = INT64_MAX - 12;
    assert_true(is_accepted(layout));
    layout.offset++;
    assert_false(is_accepted(layout));
    layout.offset = OFFSET_UNWRITTEN;
    assert_true(is_accepted(layout));
    layout.type = &string;
    assert_false(is_accepted(layout));
}

TEST(a_stored_form_moves_members_and_is_checked_like_any_layout)
{
    const h5c_member members[] = {{"after", datatype_number(H5C_INT8, false), 9, 0},
                                  {"text", &string, 1, 0}};
    const h5c_datatype record = {H5C_CLASS_COMPOUND, .size = 10, .n_members = 2,
                                 .members = members};
    struct layout layout = dataset(H5C_CONTIGUOUS), parsed;
    layout.type = &record;
    layout.stored = &(struct stored_form){.offset_size = 4, .length_size = 8, .end = MIB};
    assert_false(is_accepted(layout));
    layout.served_because = "it has pointers";
    layout.offset = INT64_MAX - 6 * 14;
    assert_int_equal(pass(&layout, &parsed), H5C_OK);
    assert_int_equal(parsed.stored->type->size, 14);
    assert_string_equal(parsed.stored->type->members[1].name, "after");
    assert_int_equal(parsed.stored->type->members[1].offset, 13);
    layout.offset++;
    assert_false(is_accepted(layout));
}

TEST(values_must_have_the_size_of_their_elements)
{
    static const char zeros[16];
    struct layout layout = dataset(H5C_COMPACT);
    for (size_t size = 0; size < sizeof zeros; size++)
        for (size_t fill_size = 0; fill_size < 4; fill_size++) {
            layout.compact = (struct bytes){zeros, size};
            layout.fill = (struct bytes){zeros, fill_size};
            assert_int_equal(is_accepted(layout), size == 12 && fill_size % 2 == 0);
        }
}

TEST(a_mapping_must_have_the_rank_of_its_dataset)
{
    struct mapping mapping = {"f",
                              "d",
                              {REGION_REGULAR, 2, 8, (uint64_t[]){0, 1, 1, 2, 0, 1, 1, 3}},
                              {.kind = REGION_ALL}};
    struct layout layout = dataset(H5C_VIRTUAL);
    layout.mappings = &mapping;
    layout.n_mappings = 1;
    assert_true(is_accepted(layout));
    layout.rank = 1;
    assert_false(is_accepted(layout));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nested_type_comes_back),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(chunks_must_be_addressable_unless_served),
        cmocka_unit_test(bytes_in_the_file_are_never_pointers_and_never_overflow),
        cmocka_unit_test(a_stored_form_moves_members_and_is_checked_like_any_layout),
        cmocka_unit_test(values_must_have_the_size_of_their_elements),
        cmocka_unit_test(a_mapping_must_have_the_rank_of_its_dataset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
