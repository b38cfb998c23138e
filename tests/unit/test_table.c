/* The hash table, against an array that says which keys are in it and since when. */
#include "proto/util/table.h"
#include "tests/unit/unit.h"

#define N_KEYS 3000

static struct item {
    struct table_entry entry;
    uint64_t key, added_at; /* 0 while it is not in the table */
} items[N_KEYS];

static void assert_order(const struct table *table, size_t n_expected)
{
    size_t n = 0;
    const struct item *previous = NULL;
    for (const struct table_entry *entry = table->first; entry; entry = table_next(entry), n++) {
        const struct item *item = (const struct item *)entry;
        assert_true(item->added_at > (previous ? previous->added_at : 0));
        assert_ptr_equal(table_previous(entry), previous);
        previous = item;
    }
    assert_ptr_equal(table_last(table), previous);
    assert_int_equal(n, n_expected);
    assert_int_equal(table_count(table), n_expected);
}

TEST(finds_what_it_holds_and_keeps_the_order)
{
    struct table table = {0};
    size_t n = 0;
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = random_below(N_KEYS);
        struct item *item = &items[key];
        assert_ptr_equal(table_find(&table, &key, sizeof key), item->added_at ? item : NULL);
        assert_null(table_find(&table, &key, sizeof key - 1));
        if (item->added_at) {
            table_remove(&table, &item->entry);
            item->added_at = 0;
            n--;
        } else {
            *item = (struct item){.key = key, .added_at = step};
            assert_true(table_add(&table, &item->entry, &item->key, sizeof key));
            n++;
        }
        if (step % 500 == 0)
            assert_order(&table, n);
    }
    while (table.first)
        table_remove(&table, table.first);
    assert_memory_equal(&table, &(struct table){0}, sizeof table);
}

TEST(matches_every_entry_of_a_hash_and_no_other)
{
    struct table table = {0};
    assert_null(table_match(&table, 0, NULL));
    for (uint32_t i = 0; i < 300; i++)
        assert_true(table_add_hashed(&table, &items[i].entry, i % 3 << 20));
    size_t n = 0;
    for (struct table_entry *entry = NULL; (entry = table_match(&table, 1 << 20, entry)); n++)
        assert_int_equal(((struct item *)entry - items) % 3, 1);
    assert_int_equal(n, 100);
    table_clear(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_it_holds_and_keeps_the_order),
        cmocka_unit_test(matches_every_entry_of_a_hash_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
