#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "server/quota/budget.h"
#include "tests/unit/unit.h"

TEST(a_charge_counts_in_every_parent)
{
    struct account all = {0}, user = {.parent = &all}, other = {.parent = &all};
    struct account worker = {.parent = &user};
    struct charge mine = {0}, theirs = {0};
    CHARGE(&mine, &worker, fds, 3);
    CHARGE(&theirs, &other, fds, 4);
    assert_true(worker.fds == 3 && user.fds == 3 && other.fds == 4 && all.fds == 7);
    charge_refund(&mine);
    charge_refund(&mine);
    assert_true(worker.fds == 0 && user.fds == 0 && all.fds == 4);
}

TEST(a_new_charge_replaces_the_old_one)
{
    struct account first = {0}, second = {0};
    struct charge charge = {0};
    CHARGE(&charge, &first, cache_bytes, 100);
    CHARGE(&charge, &first, cache_bytes, 40);
    assert_int_equal(first.cache_bytes, 40);
    CHARGE(&charge, &second, load, 1);
    assert_true(first.cache_bytes == 0 && second.cache_bytes == 0 && second.load == 1);
}

TEST(absurd_amounts_balance_too)
{
    struct account all = {0}, user = {.parent = &all};
    struct charge charges[16] = {0};
    for (int i = 0; i < 1000; i++)
        CHARGE(&charges[random_below(LENGTH(charges))], &user, segment_bytes, random_bits());
    for (size_t i = 0; i < LENGTH(charges); i++)
        charge_refund(&charges[i]);
    assert_true(user.segment_bytes == 0 && all.segment_bytes == 0);
}

TEST(closing_an_account_with_a_charge_outstanding_aborts)
{
    struct account account = {0};
    struct charge charge = {0};
    account_close(&account);
    CHARGE(&charge, &account, abandoned_bytes, 1);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        close(STDERR_FILENO);
        account_close(&account);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

struct two_users {
    struct budget budget;
    struct account heavy, light;
    struct charge count, first, second;
};

static void two_users_init(struct two_users *node, bool is_shared)
{
    *node = (struct two_users){0};
    budget_init(&node->budget, GIB, 1024, is_shared);
    node->heavy.parent = node->light.parent = &node->budget.held;
    CHARGE(&node->count, &node->budget.held, users, 2);
}

TEST(full_segments_hold_up_only_the_user_beyond_its_share)
{
    struct two_users node;
    two_users_init(&node, true);
    CHARGE(&node.first, &node.heavy, segment_bytes, node.budget.segment_share);
    assert_false(budget_segments_are_full(&node.budget, &node.heavy));
    CHARGE(&node.second, &node.light, segment_bytes, 1);
    assert_true(budget_segments_are_full(&node.budget, &node.heavy));
    assert_false(budget_segments_are_full(&node.budget, &node.light));
}

TEST(the_last_descriptors_go_to_the_user_who_holds_few)
{
    struct two_users node;
    two_users_init(&node, true);
    assert_true(budget_has_fds(&node.budget, &node.heavy));
    CHARGE(&node.first, &node.heavy, channel_fds, 800);
    assert_false(budget_has_fds(&node.budget, &node.heavy) || budget_has_fds(&node.budget, NULL));
    assert_true(budget_has_fds(&node.budget, &node.light));
    CHARGE(&node.second, &node.heavy, fds, 200);
    assert_false(budget_has_fds(&node.budget, &node.light));
}

TEST(only_a_shared_daemon_limits_unread_descriptors)
{
    for (int is_shared = 0; is_shared <= 1; is_shared++) {
        struct two_users node;
        two_users_init(&node, is_shared);
        CHARGE(&node.first, &node.heavy, unread_fds, 512);
        assert_int_equal(budget_may_give_fd(&node.budget, &node.heavy), !is_shared);
        assert_true(budget_may_give_fd(&node.budget, &node.light));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_charge_counts_in_every_parent),
        cmocka_unit_test(a_new_charge_replaces_the_old_one),
        cmocka_unit_test(absurd_amounts_balance_too),
        cmocka_unit_test(closing_an_account_with_a_charge_outstanding_aborts),
        cmocka_unit_test(full_segments_hold_up_only_the_user_beyond_its_share),
        cmocka_unit_test(the_last_descriptors_go_to_the_user_who_holds_few),
        cmocka_unit_test(only_a_shared_daemon_limits_unread_descriptors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
