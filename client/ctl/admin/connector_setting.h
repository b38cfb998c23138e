/* Has the programs that h5cctl starts read through the VOL connector. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* The library that loads the connector, to free. NULL, and reported, if this install lacks it. */
char *connector_loader(void);
/* Adds it to LD_PRELOAD. */
void connector_enable(const char *loader);
/* Gives a daemon that is about to be stopped a little time to learn what the program has met. */
void connector_await_learning(const char *socket, int64_t program_time);
