/* Readers keep descriptors and mappings of their own, which the daemon cannot take from them. */
#ifndef CTL_HOLDERS_H
#define CTL_HOLDERS_H

#include "client/ctl/targets.h"

/*
 * Returns an array of the clients that have a target open or mapped, each with its `files`. That is
 * null for one whose part of /proc cannot be read.
 */
json_t *holders_find(const struct known_clients *clients, const struct targets *targets);

#endif
