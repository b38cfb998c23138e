/*
 * Starts workers from a thread with a descriptor table of its own. A child of the event loop would
 * get copies of the readers' descriptors, and closing one of those can wait for ever on a stuck
 * file system: just when a new worker is needed most.
 */
#ifndef SERVER_SPAWNER_H
#define SERVER_SPAWNER_H

#include "proto/util/base.h"

/* To be called before the daemon holds any data file. */
bool spawner_start(bool confine_workers);
/* Returns the pid of a worker that has copies of the two descriptors, or a negative errno. */
pid_t spawner_spawn(int socket, int progress);

#endif
