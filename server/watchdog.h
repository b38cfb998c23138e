/*
 * Tells a hang from a wait, and both from slow work. A worker that burns CPU without taking a step
 * is in a loop, and its file is to blame. One that uses none at all is waiting for a file system,
 * and may yet come back. One that keeps taking steps may finish, but holds up nobody else.
 */
#ifndef SERVER_WATCHDOG_H
#define SERVER_WATCHDOG_H

#include "server/daemon.h"

/* To be called several times a second. */
void watchdog_tick(struct daemon *daemon, int64_t now);

#endif
