/* Reports events to the daemon while the user watches. It never waits for the daemon to take them.
 */
#pragma once

#include "client/src/base/client.h"
#include "proto/rpc/trace_event.h"

static inline bool is_traced(const h5c_client *client)
{
    return client && client->counters &&
           atomic_load_explicit(&client->counters->counts[COUNT_WATCHERS], memory_order_relaxed);
}

/* Sets the event's time. Call it only if is_traced. */
void trace_send(h5c_client *client, struct trace_event event);
