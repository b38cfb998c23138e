#include "proto/rpc/catalog.h"
#include "proto/rpc/question.h"
#include "proto/wire/segment.h"
#include "server/cache/catalogs.h"
#include "tests/unit/unit.h"

static struct budget budget;
static struct answer_cache cache;
static struct account accounts[2];
static struct partition partitions[2], *const mine = &partitions[0];
static const struct stamp stamp = {.device = 1, .inode = 2, .size = 3};
static const struct answer good = {.body = {"layout", 6}};

static void start(void)
{
    budget_init(&budget, GIB, 1024, true);
    answer_cache_init(&cache, &budget);
    for (size_t i = 0; i < LENGTH(partitions); i++) {
        accounts[i] = (struct account){.parent = &budget.held};
        partition_init(&partitions[i], &cache, &accounts[i]);
    }
}

static void finish(void)
{
    for (size_t i = 0; i < LENGTH(partitions); i++)
        partition_shrink(&partitions[i], 0);
    assert_true(TAILQ_EMPTY(&cache.versions) && TAILQ_EMPTY(&cache.catalogs));
    assert_memory_equal(&budget.held, &(struct account){0}, sizeof budget.held);
}

/* It lasts until the next call. */
static struct bytes encoded(enum question_kind kind, uint64_t page)
{
    static struct buffer out;
    buffer_reset(&out);
    question_encode(&out, &(struct question){.kind = kind, .name = "/data", .page = page});
    return buffer_bytes(&out);
}

static void put_pages(struct version *version, uint64_t n)
{
    for (uint64_t page = 0; page < n; page++)
        version_put(version, encoded(QUESTION_LIST, page), &good);
}

static bool has_page(struct version *version, uint64_t page)
{
    struct answer answer;
    return version_get(version, encoded(QUESTION_LIST, page), &answer) &&
           answer.body.size == good.body.size &&
           memcmp(answer.body.data, good.body.data, good.body.size) == 0;
}

TEST(a_version_belongs_to_one_user_and_one_stamp)
{
    start();
    struct version *version = version_obtain(mine, &stamp, -1);
    put_pages(version, 1);
    struct stamp later = stamp;
    later.ctime++;
    assert_ptr_equal(version_find(mine, &stamp), version);
    assert_ptr_equal(version_of_file(mine, &later), version);
    assert_null(version_find(mine, &later));
    assert_null(version_obtain(mine, &later, -1));
    assert_null(version_of_file(&partitions[1], &stamp));
    assert_true(accounts[0].cache_bytes > 0 && accounts[1].cache_bytes == 0);
    version_clear(version);
    assert_null(version_of_file(mine, &stamp));
    finish();
}

TEST(only_what_depends_on_the_file_alone_is_kept)
{
    start();
    struct version *version = version_obtain(mine, &stamp, -1);
    struct answer busy = {.status = H5C_ERR_BUSY, .body = good.body};
    struct answer missing = {.status = H5C_ERR_NO_DATASET, .body = good.body}, found;
    version_put(version, encoded(QUESTION_READ, 0), &good);
    version_put(version, encoded(QUESTION_DESCRIBE, 0), &busy);
    version_put(version, encoded(QUESTION_DESCRIBE, 0), &(struct answer){.in_segment = true});
    assert_int_equal(table_count(&version->answers), 0);
    version_put(version, encoded(QUESTION_DESCRIBE, 0), &missing);
    assert_true(version_get(version, encoded(QUESTION_DESCRIBE, 0), &found));
    assert_int_equal(found.status, H5C_ERR_NO_DATASET);
    finish();
}

TEST(the_least_recently_used_answer_goes_first)
{
    start();
    struct version *version = version_obtain(mine, &stamp, -1);
    put_pages(version, 3);
    uint64_t bytes = budget.held.cache_bytes;
    put_pages(version, 3);
    assert_int_equal(budget.held.cache_bytes, bytes);
    assert_true(has_page(version, 0));
    partition_shrink(mine, bytes - 1);
    assert_true(has_page(version, 0) && !has_page(version, 1) && has_page(version, 2));
    assert_int_equal(cache.evictions, 1);
    finish();
}

TEST(a_live_version_keeps_what_is_proven_of_the_age)
{
    start();
    version_note_first_seen(mine, &stamp, -1);
    struct version *version = version_find(mine, &stamp);
    assert_true(version_was_only_seen(version));
    version_learn_age(version, 100 * SECOND);
    assert_true(version_learn_age(version, 0) >= 100 * SECOND);
    put_pages(version, 1);
    assert_false(version_was_only_seen(version));
    finish();
}

TEST(a_catalog_copies_the_answers_and_is_refunded_with_its_version)
{
    start();
    struct version *version = version_obtain(mine, &stamp, -1);
    struct catalog_request request = {.scope = CATALOG_WHOLE};
    struct answer answer;
    put_pages(version, 3);
    struct chosen_catalog catalog = catalog_choose(version, &request, 1);
    assert_true(catalog.shared_fd < 0 && catalog.n_known == 3);
    assert_true(catalog_find(catalog.content, encoded(QUESTION_LIST, 2), &answer));
    put_pages(version, 5000);
    catalog = catalog_choose(version, &request, 1);
    assert_true(catalog.n_known == 5000 && budget.held.catalogs == 1);
    struct bytes content;
    assert_int_equal(segment_map_revocable(catalog.shared_fd, budget.held.catalog_bytes, &content),
                     0);
    assert_true(catalog_find(content, encoded(QUESTION_LIST, 4999), &answer));
    assert_memory_equal(answer.body.data, good.body.data, good.body.size);
    segment_unmap(&content);
    request.n_had = 4500;
    assert_int_equal(catalog_choose(version, &request, 1).content.size, 0);
    finish();
}

TEST(a_walks_summary_is_evicted_before_its_answers)
{
    start();
    struct version *version = version_obtain(mine, &stamp, -1);
    struct answer answer;
    put_pages(version, 2);
    version_put(version, encoded(QUESTION_WALK, 0), &good);
    put_pages(version, 3);
    assert_true(version_get(version, encoded(QUESTION_WALK, 0), &answer));
    partition_shrink(mine, mine->account->cache_bytes - 1);
    assert_false(version_get(version, encoded(QUESTION_WALK, 0), &answer));
    assert_int_equal(table_count(&version->answers), 3);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_belongs_to_one_user_and_one_stamp),
        cmocka_unit_test(only_what_depends_on_the_file_alone_is_kept),
        cmocka_unit_test(the_least_recently_used_answer_goes_first),
        cmocka_unit_test(a_live_version_keeps_what_is_proven_of_the_age),
        cmocka_unit_test(a_walks_summary_is_evicted_before_its_answers),
        cmocka_unit_test(a_catalog_copies_the_answers_and_is_refunded_with_its_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
