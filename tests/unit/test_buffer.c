#include "proto/util/buffer.h"
#include "proto/util/table.h"
#include "tests/unit/unit.h"

TEST(a_buffer_holds_what_was_appended)
{
    static char model[100000];
    random_fill(model, sizeof model);
    struct buffer buffer = {0};
    while (buffer.size < sizeof model) {
        size_t size = random_below(700);
        buffer_append(&buffer, model + buffer.size, MIN(size, sizeof model - buffer.size));
        assert_false(buffer.failed);
    }
    assert_memory_equal(buffer.data, model, sizeof model);
    buffer_deinit(&buffer);
}

TEST(a_failure_sticks_until_a_reset)
{
    struct buffer buffer = {0};
    buffer_append(&buffer, "ab", 2);
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_append(&buffer, "c", 1);
    assert_true(buffer.failed);
    assert_int_equal(buffer.size, 2);
    buffer_reset(&buffer);
    assert_non_null(buffer_reserve(&buffer, 0));
    assert_int_equal(buffer.size, 0);
    buffer_deinit(&buffer);
}

TEST(a_reset_keeps_only_small_memory)
{
    struct buffer buffer = {0};
    buffer_reserve(&buffer, KIB);
    buffer_reset(&buffer);
    assert_true(buffer.capacity >= KIB);
    buffer_reserve(&buffer, MIB);
    buffer_reset(&buffer);
    assert_int_equal(buffer.capacity, 0);
}

/* It always holds the numbers from `first` up to `next`. */
TEST(a_vector_works_as_a_queue)
{
    VECTOR(uint64_t) queue = {0};
    uint64_t first = 0, next = 0;
    for (int step = 0; step < 2000; step++) {
        uint64_t more[40];
        size_t n = random_below(LENGTH(more));
        for (size_t i = 0; i < n; i++)
            more[i] = next++;
        vector_append(&queue, more, n);
        vector_push(&queue, next++);
        n = random_below(4) ? 0 : random_below(queue.count + 1);
        vector_drop_front(&queue, n);
        first += n;
        assert_int_equal(queue.count, next - first);
        for (size_t i = 0; i < queue.count; i++)
            assert_int_equal(queue.items[i], first + i);
    }
    vector_deinit(&queue);
}

TEST(a_table_with_turnover_keeps_its_order_and_size)
{
    enum {
        N_KEPT = 20000
    };
    static struct {
        struct table_entry entry;
        uint64_t key;
    } slots[N_KEPT];
    struct table table = {0};
    for (uint64_t key = 0; key < (uint64_t)20 * N_KEPT; key++) {
        __typeof__(*slots) *slot = &slots[key % N_KEPT];
        if (key >= N_KEPT)
            table_remove(&table, &slot->entry);
        slot->key = key;
        assert_true(table_add(&table, &slot->entry, &slot->key, sizeof key));
    }
    assert_in_range(table.n_buckets, N_KEPT, 2 * N_KEPT);
    uint64_t key = (uint64_t)19 * N_KEPT - 1;
    assert_null(table_find(&table, &key, sizeof key));
    for (const struct table_entry *entry = table.first; entry; entry = table_next(entry)) {
        key++;
        assert_ptr_equal(entry, &slots[key % N_KEPT].entry);
        assert_ptr_equal(entry, table_find(&table, &key, sizeof key));
    }
    assert_int_equal(key + 1, 20 * N_KEPT);
    table_clear(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_holds_what_was_appended),
        cmocka_unit_test(a_failure_sticks_until_a_reset),
        cmocka_unit_test(a_reset_keeps_only_small_memory),
        cmocka_unit_test(a_vector_works_as_a_queue),
        cmocka_unit_test(a_table_with_turnover_keeps_its_order_and_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
