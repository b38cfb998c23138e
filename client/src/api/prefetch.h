/*
 * h5c_prefetch queues names for a thread that ends when it has run out of them. That only fills the
 * caches, so it proves nothing and reports nothing: each read does that for itself.
 */
#pragma once

#include "client/src/base/client.h"

/* Drops what is queued, and waits for the thread. */
void prefetcher_stop(h5c_client *client);
