#include "client/src/interruption.h"

#include "client/src/client.h"

static _Thread_local atomic_bool own_flag, *followed_flag;
static _Thread_local int64_t next_poll;

void call_begin(void)
{
    messages_clear();
    atomic_store_explicit(&own_flag, false, memory_order_relaxed);
}

atomic_bool *interruption_flag(void)
{
    return followed_flag ? followed_flag : &own_flag;
}

void interruption_follow(atomic_bool *flag)
{
    followed_flag = flag;
}

int check_interruption(const h5c_client *client)
{
    if (!client->interrupted)
        return H5C_OK;
    int64_t now = followed_flag || own_flag ? 0 : clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now > next_poll) {
        own_flag = client->interrupted(client->interrupted_context);
        next_poll = clock_ns(CLOCK_MONOTONIC_COARSE) + INTERRUPTION_POLL_TIME / 2;
    }
    return *interruption_flag() ? FAIL(H5C_ERR_INTERRUPTED, "interrupted") : H5C_OK;
}
