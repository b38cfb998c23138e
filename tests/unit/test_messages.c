/* Requests, questions, answers and catalogs, and how far a stamp is trusted. */
#include "proto/rpc/catalog.h"
#include "proto/rpc/question.h"
#include "tests/unit/unit.h"

static struct parser parser;
static struct buffer out;

TEST(an_ask_and_its_answers_come_back)
{
    struct ask sent = {.expected = {{1, 2, 3, 4, UINT64_MAX, 6}, .traits = FS_REMOTE, .age = 7},
                       .multi_file = FAMILY_FILES,
                       .mode = ASK_CACHED_ONLY,
                       .n_questions = 2,
                       .questions = {{"", 0}, {"abc", 3}}};
    buffer_reset(&out);
    encode_array(&out, ASK_VALUES + 3);
    ask_encode(&out, &sent);
    answer_encode(&out, &(struct answer){.status = H5C_ERR_BUSY, .body = {"why", 3}});
    answer_encode(&out, &(struct answer){.in_segment = true, .body.size = GIB});
    answer_encode(&out, &(struct answer){.status = H5C_ERR_IO, .in_segment = true});

    struct cursor in = parser_start(&parser, buffer_bytes(&out), 99);
    struct ask ask;
    ask_decode(&in, &ask);
    assert_true(stamp_equal(&ask.expected.stamp, &sent.expected.stamp));
    assert_true(ask.expected.traits == FS_REMOTE && ask.expected.age == 7 &&
                ask.mode == ASK_CACHED_ONLY);
    assert_true(ask.multi_file == FAMILY_FILES && ask.n_questions == 2);
    assert_memory_equal(ask.questions[1].data, "abc", 3);
    struct answer answer;
    answer_decode(&in, &answer);
    assert_true(answer.status == H5C_ERR_BUSY && !answer.in_segment && answer.body.size == 3);
    answer_decode(&in, &answer);
    assert_true(answer.in_segment && answer.body.size == GIB && cursor_ok(&in));
    answer_decode(&in, &answer); /* a failure has no segment */
    assert_false(cursor_ok(&in));
}

/* The daemon keeps answers under these bytes, so a question must have only one encoding. */
TEST(every_kind_of_question_encodes_as_it_was_parsed)
{
    const h5c_datatype *type = datatype_number(H5C_FLOAT16, true);
    const struct question questions[] = {
        {QUESTION_DESCRIBE, .name = "/a"},
        {QUESTION_DESCRIBE, .name = "/a", .attribute = ""},
        {QUESTION_CHUNKS, .name = "b", .page = 9, .shape = (uint64_t[]){5, 6}, .rank = 2},
        {QUESTION_READ, .name = "c", .points = true, .n_selections = 1, .selections = {"xy", 2}},
        {QUESTION_CONVERT, .name = "", .type = type, .from = type, .elements = {"xy", 2}},
        {QUESTION_LIST, .name = "\xff", .order = H5C_BY_STORAGE, .page = 3},
        {QUESTION_LINK, .name = "g", .link = "l"},
        {QUESTION_WALK, .name = "", .walk = {WALK_ALL_FLAGS, 2, 3}},
    };
    for (const struct question *sent = questions; sent < questions + LENGTH(questions); sent++) {
        struct buffer again = {0};
        struct question parsed;
        buffer_reset(&out);
        question_encode(&out, sent);
        assert_int_equal(question_parse(&parser, buffer_bytes(&out), &parsed), H5C_OK);
        assert_string_equal(parsed.name, sent->name);
        assert_true(parsed.page == sent->page && parsed.type == sent->type &&
                    !parsed.attribute == !sent->attribute);
        question_encode(&again, &parsed);
        assert_int_equal(again.size, out.size);
        assert_memory_equal(again.data, out.data, out.size);
        assert_int_equal(question_reads_data(buffer_bytes(&out)),
                         sent->kind == QUESTION_READ || sent->kind == QUESTION_CONVERT);
        buffer_deinit(&again);
    }
}

static struct bytes bytes_of(const uint64_t *number)
{
    return (struct bytes){(const char *)number, sizeof *number};
}

TEST(a_catalog_finds_what_it_holds_and_nothing_else)
{
    for (uint64_t n = 0; n < 3000; n += 1 + n / 3) {
        struct catalog_builder builder = {0};
        for (uint64_t i = 0; i < n; i++) {
            catalog_append(
                &builder, bytes_of(&i),
                &(struct answer){.status = -(int)(i % 3), .body = bytes_of(&(uint64_t){~i})});
            if (i % 7 == 0) /* a repeat, which must lose */
                catalog_append(&builder, bytes_of(&(uint64_t){i / 2}),
                               &(struct answer){.body = {"", 0}});
        }
        struct bytes catalog = catalog_finish(&builder), question;
        struct answer answer;
        for (uint64_t i = 0; i < n + 20; i++) {
            bool found = catalog_find(catalog, bytes_of(&i), &answer);
            assert_int_equal(found, i < n);
            if (found) {
                assert_int_equal(answer.status, -(int)(i % 3));
                assert_memory_equal(answer.body.data, &(uint64_t){~i}, sizeof i);
            }
        }
        uint64_t n_records = 0;
        for (uint64_t at = 0; catalog_next(catalog, &at, &question, &answer);)
            n_records++;
        assert_int_equal(n_records, n);
        catalog.size -= catalog.size > 0;
        assert_false(catalog_find(catalog, bytes_of(&(uint64_t){n - 1}), &answer));
        buffer_deinit(&builder.bytes);
    }
}

TEST(a_stamp_is_trusted_by_its_proven_age)
{
    /* An hour ahead or behind, so that how long the test takes plays no part. */
    uint64_t now = (uint64_t)clock_ns(CLOCK_REALTIME) / SECOND * SECOND, hour = 3600 * SECOND;
    const struct {
        uint64_t time;
        unsigned traits;
        int64_t age;
        enum trust trust;
    } cases[] = {
        {now - hour + 1, 0, 0, TRUST_NONE},
        {now - hour + 1, 0, 20 * MILLISECOND, TRUST_SETTLED},
        {now - hour, 0, SECOND, TRUST_NONE}, /* a coarse clock may not have ticked yet */
        {now + hour + 1, 0, SECOND, TRUST_LIVE},
        {now + hour + 1, 0, STAMP_SETTLE_TIME, TRUST_SETTLED},
        {now - hour + 1, FS_MADE_UP_STAMPS, 60 * SECOND, TRUST_LIVE},
        {now + hour, FS_IMAGE, 0, TRUST_SETTLED},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct stamp stamp = {.mtime = cases[i].time, .ctime = cases[i].time};
        assert_int_equal(stamp_trust(&stamp, cases[i].traits, cases[i].age), cases[i].trust);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ask_and_its_answers_come_back),
        cmocka_unit_test(every_kind_of_question_encodes_as_it_was_parsed),
        cmocka_unit_test(a_catalog_finds_what_it_holds_and_nothing_else),
        cmocka_unit_test(a_stamp_is_trusted_by_its_proven_age),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
