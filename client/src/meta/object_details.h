/*
 * The connector's questions about a pinned file. An answer belongs to the pinned version, so it
 * takes no proof of freshness, and no system call if the library has it already.
 */
#pragma once

#include "client/src/meta/object.h"

/* Succeeds if the file as a whole has details that are not empty. It waits for no worker. */
int file_check_details(struct source *source);
/*
 * Answers a Describe, a Details or a List in a native order. `*answer` is a reference to a node,
 * which the struct layout, details or listing follows in memory. Returns STATUS_UNKNOWN if the
 * answer is not cached and the mode does not wait for a worker.
 */
int pinned_look_up(struct source *source, const struct question *question, enum ask_mode mode,
                   struct node **answer);
