#include "server/quota/budget.h"

#include "proto/rpc/message.h"
#include "server/os/closer.h"

#define BASE_BYTES (24 * MIB)
#define OWN_FDS 24
#define MAX_CONNECTIONS 4096
#define MAX_WORKER_WINDOW 32

/* The arithmetic wraps, so even an absurd size from a worker is refunded exactly. */
static void post(const struct charge *charge, uint64_t change)
{
    for (struct account *account = charge->account; account; account = account->parent)
        *(uint64_t *)((char *)account + charge->resource) += change;
}

void charge_set(struct charge *charge, struct account *payer, size_t resource, uint64_t amount)
{
    post(charge, -charge->amount);
    *charge = (struct charge){payer, resource, amount};
    post(charge, amount);
}

void charge_refund(struct charge *charge)
{
    charge_set(charge, NULL, 0, 0);
}

void account_close(const struct account *account)
{
    assert(memcmp(account, &(struct account){.parent = account->parent}, sizeof *account) == 0);
}

uint64_t budget_minimum(uint64_t workers)
{
    return BASE_BYTES + workers * WORKER_BYTES;
}

void budget_init(struct budget *budget, uint64_t memory, size_t max_fds, bool is_shared)
{
    uint64_t reserve = memory / 4;
    *budget = (struct budget){
        .is_shared = is_shared,
        .memory = memory,
        .reserve = reserve,
        .segment_share = reserve / 2,
        .connection_share = reserve / 8,
        .catalog_share = reserve / 2,
        .table_share = memory / 4,
        .max_fds = max_fds,
        .max_connections = MIN(MAX_CONNECTIONS, max_fds / 4),
        .worker_window = MIN(MAX_WORKER_WINDOW, max_fds / 8),
        .shared_workers = MIN((memory - BASE_BYTES) / WORKER_BYTES, max_fds / 4) / 4,
    };
}

bool budget_may_give_fd(const struct budget *budget, const struct account *user)
{
    return !budget->is_shared || (user->unread_fds < MIN(budget->max_fds / 8, MAX_CONNECTIONS) &&
                                  user->abandoned_bytes < budget->reserve);
}

bool budget_segments_are_full(const struct budget *budget, const struct account *user)
{
    uint64_t fair_share = budget->segment_share / MAX(budget->held.users, 1);
    return (budget->held.segment_bytes > budget->segment_share &&
            user->segment_bytes > fair_share) ||
           !budget_may_give_fd(budget, user);
}

bool budget_has_fds(const struct budget *budget, const struct account *user)
{
    const struct account *all = &budget->held;
    size_t max_fds = budget->max_fds, margin = MIN(2 * ASK_MAX_QUESTIONS, max_fds / 4);
    /* A user who holds few descriptors gets a smaller margin, and so goes on while others wait. */
    if (user && all->users > 1 && user->fds + user->channel_fds < max_fds / 4 / all->users)
        margin /= 4;
    size_t held = OWN_FDS + all->users + 2 * all->workers + all->connections + all->fds +
                  all->channel_fds + closer_pending();
    return held + margin <= max_fds || held <= max_fds / 2;
}
