/*
 * h5c_prefetch queues names for a thread that ends when it has run out of them. The thread only
 * fills the caches. Checking freshness and reporting failures are left to the later reads.
 */
#pragma once

#include "client/src/base/client.h"

/* Drops what is queued, and waits for the thread. */
void prefetcher_stop(h5c_client *client);
