#include "client/src/base/call.h"

#include "client/src/base/client.h"

/* Calls made by the callback can be interrupted too, but the recursion must be bounded. */
#define MOST_NESTED_CALLBACKS 2

pthread_mutex_t library_mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

/* One flag per callback depth, since the helper threads of an outer call still watch theirs. */
static _Thread_local atomic_bool own_flags[MOST_NESTED_CALLBACKS + 1], *followed_flag;
static _Thread_local int depth;
static _Thread_local int64_t next_poll;

void call_begin(void)
{
    messages_clear();
    atomic_store_explicit(&own_flags[depth], false, memory_order_relaxed);
}

atomic_bool *interruption_flag(void)
{
    return followed_flag ? followed_flag : &own_flags[depth];
}

void interruption_follow(atomic_bool *flag)
{
    followed_flag = flag;
}

static void run_callback(const h5c_client *client)
{
    struct call_report report;
    report_suspend(&report);
    next_poll = clock_ns(CLOCK_MONOTONIC_COARSE) + INTERRUPTION_POLL_TIME / 2;
    depth++;
    bool interrupted = client->interrupted(client->interrupted_context);
    own_flags[--depth] = interrupted;
    next_poll = clock_ns(CLOCK_MONOTONIC_COARSE) + INTERRUPTION_POLL_TIME / 2;
    report_resume(&report);
}

int check_interruption(const h5c_client *client)
{
    if (!client->interrupted && !followed_flag)
        return H5C_OK;
    bool may_ask = !followed_flag && !own_flags[depth] && depth < MOST_NESTED_CALLBACKS;
    if (may_ask && clock_ns(CLOCK_MONOTONIC_COARSE) > next_poll)
        run_callback(client);
    return *interruption_flag() ? FAIL(H5C_ERR_INTERRUPTED, "interrupted") : H5C_OK;
}
