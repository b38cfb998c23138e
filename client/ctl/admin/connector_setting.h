/* Has the programs that h5cctl starts read through the VOL connector. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* The folder that has the connector, to free. NULL, and reported, if this install lacks it. */
char *connector_folder(void);
/* Sets libhdf5's two variables. */
void connector_enable(const char *folder);
/* Gives a daemon that is about to be stopped a little time to learn what the program has met. */
void connector_await_learning(const char *socket, int64_t program_time);
