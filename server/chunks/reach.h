/*
 * A reader's reach is all that decides which files it can open: its credentials, as the kernel
 * gives them for its socket, and its root folder. Readers with one reach can show each other
 * nothing new.
 */
#pragma once

#include "proto/util/buffer.h"

/*
 * Appends bytes that are equal for equal reaches, for as long as `root` stays open. A reader can
 * pass any folder as its root, but can then open what lies below it. `rights` is its own word.
 */
bool reach_describe(struct buffer *reach, int socket, int root, uint64_t rights);
/* Whether paths mean the same below this root as in the daemon. */
bool is_own_root(int root);
