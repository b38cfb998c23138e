#include "client/src/base/cache.h"
#include "tests/unit/unit.h"

#define N_ITEMS 200
#define ITEM_BYTES 1000

static struct item {
    struct node node;
    int name;
    bool is_alive;
} items[N_ITEMS];
static struct node root;
static struct cache_pool pool;

static void destroy(struct node *node)
{
    struct item *item = CONTAINER_OF(node, struct item, node);
    assert_true(item->is_alive && node->references == 0);
    item->is_alive = false;
}

static void start(size_t room_in_items)
{
    node_init(&root, ITEM_BYTES, NULL);
    pool_init(&pool, room_in_items * root.bytes);
}

static int count_alive(void)
{
    int n = 0;
    for (int i = 0; i < N_ITEMS; i++)
        n += items[i].is_alive;
    return n;
}

static void finish(void)
{
    pool_deinit(&pool);
    assert_int_equal(count_alive(), 0);
    assert_int_equal(pool.bytes, 0);
}

static struct node *add(struct node *parent, int index, int name)
{
    struct item *item = &items[index];
    *item = (struct item){.name = name, .is_alive = true};
    node_init(&item->node, ITEM_BYTES, destroy);
    return cache_add(&pool, parent, &item->node, KEY_BYTES(item->name));
}

static bool has(struct node *parent, int name)
{
    struct node *node = cache_find(parent, KEY_BYTES(name));
    node_unref(node);
    return node;
}

TEST(it_finds_what_is_alive_and_stays_inside_its_budget)
{
    start(20);
    struct node *held = add(&root, 0, 0);
    for (int step = 0; step < 20000; step++) {
        int name = (int)random_below(N_ITEMS);
        assert_int_equal(has(&root, name), items[name].is_alive);
        if (!items[name].is_alive)
            node_unref(add(&root, name, name));
        else if (name > 0 && random_below(4) == 0)
            cache_remove(&items[name].node);
        assert_true(items[0].is_alive && pool.bytes <= pool.budget);
        assert_int_equal(pool.bytes, count_alive() * root.bytes);
    }
    node_unref(held);
    finish();
}

TEST(what_is_used_outlasts_what_is_not)
{
    start(4);
    for (int i = 0; i < N_ITEMS; i++) {
        node_unref(add(&root, i, i));
        assert_true(has(&root, 0));
    }
    assert_false(has(&root, 1));
    finish();
}

TEST(a_removed_node_keeps_its_children_until_its_last_use)
{
    start(10);
    struct node *parent = add(&root, 0, 7), *child = add(parent, 1, 7);
    node_unref(add(child, 2, 7));
    node_unref(child);
    cache_remove(parent);
    assert_false(has(&root, 7));
    assert_true(has(parent, 7));
    node_unref(parent);
    assert_int_equal(count_alive(), 0);
    finish();
}

TEST(a_second_node_of_one_name_gives_way_to_the_first)
{
    start(10);
    node_unref(add(&root, 0, 7));
    struct node *second = add(&root, 1, 7);
    assert_ptr_equal(second, &items[0].node);
    node_unref(second);
    assert_true(items[0].is_alive && !items[1].is_alive);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_what_is_alive_and_stays_inside_its_budget),
        cmocka_unit_test(what_is_used_outlasts_what_is_not),
        cmocka_unit_test(a_removed_node_keeps_its_children_until_its_last_use),
        cmocka_unit_test(a_second_node_of_one_name_gives_way_to_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
