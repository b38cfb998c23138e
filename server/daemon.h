/*
 * The daemon: one thread around an event loop, which calls no libhdf5 and never waits on a file
 * system. Whatever might wait is done by a worker process, a closer thread or the store's thread.
 * This file puts the layers together, each of which knows only those below it: session, pool,
 * cache, store, setup, quota, os.
 */
#pragma once

#include "server/setup/listener.h"
#include "server/setup/options.h"

/* Borrows its arguments. Starts no worker yet. NULL, and logged, if it fails. */
struct daemon *daemon_new(const struct options *options, struct listener *listener);
/* Asserts that every charge has been refunded. */
void daemon_free(struct daemon *daemon);
/* Runs until the daemon is stopped, and returns the exit code. */
int daemon_run(struct daemon *daemon);
