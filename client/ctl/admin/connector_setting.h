/* Makes the command of `h5cctl run --vol` read through the VOL connector. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* The path of preload.so, which the caller frees. NULL, and reported, if it is not installed. */
char *connector_loader(void);
/* Adds `loader` to LD_PRELOAD. */
void connector_enable(const char *loader);
/* Waits a bounded time for the daemon's background queue to empty, before it is stopped. */
void connector_await_learning(const char *socket, int64_t program_time);
