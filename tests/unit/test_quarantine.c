#include "proto/rpc/question.h"
#include "server/cache/quarantine.h"
#include "tests/unit/unit.h"

static struct quarantine quarantine;

/* It lasts until the next call. */
static const struct bytes *about(enum question_kind kind, const char *name)
{
    static struct buffer out;
    static struct bytes bytes;
    buffer_reset(&out);
    question_encode(&out, &(struct question){.kind = kind, .name = name});
    bytes = buffer_bytes(&out);
    return &bytes;
}

TEST(one_culprit_is_set_aside_alone_and_a_second_takes_the_file)
{
    struct quarantine_entry entry = {0};
    quarantine_blame(&entry, about(QUESTION_DESCRIBE, "/a"));
    quarantine_blame(&entry, about(QUESTION_DESCRIBE, "/a"));
    assert_true(quarantine_forbids(&entry, *about(QUESTION_LIST, "/a")));
    assert_false(quarantine_forbids(&entry, *about(QUESTION_DESCRIBE, "/b")));
    assert_false(entry.forbids_all);
    quarantine_blame(&entry, about(QUESTION_DESCRIBE, "/b"));
    assert_true(entry.forbids_all);
}

TEST(a_failure_outside_any_question_takes_the_file)
{
    struct quarantine_entry entry = {0};
    quarantine_blame(&entry, NULL);
    assert_true(entry.forbids_all);
}

TEST(an_incident_is_about_one_version_and_the_oldest_makes_room)
{
    for (uint64_t inode = 0; inode <= QUARANTINE_SIZE; inode++)
        quarantine_obtain(&quarantine, &(struct stamp){.inode = inode}, false);
    assert_null(quarantine_find(&quarantine, &(struct stamp){.inode = 0}));
    assert_non_null(quarantine_find(&quarantine, &(struct stamp){.inode = 1}));
    assert_null(quarantine_find(&quarantine, &(struct stamp){.inode = 1, .ctime = 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_culprit_is_set_aside_alone_and_a_second_takes_the_file),
        cmocka_unit_test(a_failure_outside_any_question_takes_the_file),
        cmocka_unit_test(an_incident_is_about_one_version_and_the_oldest_makes_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
