/*
 * The worker's loop. It carries out the daemon's jobs, one at a time, and queues a report on each.
 * Between them it serves its lines. A job holds its allowance of memory until the report begins.
 */
#pragma once

#include "proto/wire/channel.h"

/* Works until the channel to the daemon fails, and returns that negative errno. */
int run_jobs(struct channel *daemon);
