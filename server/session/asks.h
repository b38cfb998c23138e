/*
 * A reader's ask: its descriptors are checked, its stamp is judged, the cache answers what it can,
 * and the rest becomes a job. Nothing is told about a file without a readable descriptor for it.
 */
#pragma once

#include "server/session/session.h"

/* Replies from the cache, or if it `may_wait` starts a job, which takes the frame's descriptors. */
void asks_start(struct session *session, uint64_t id, const struct ask *ask, struct frame *frame,
                bool may_wait);
/* Puts it in the backlog, if its answers could be kept. It has one descriptor. */
void asks_defer(struct user *user, const struct ask *ask, struct frame *frame, bool is_in_burst);
/* Replies with the file's catalog, if that has more than `n_had` answers. */
void asks_send_catalog(struct session *session, uint64_t id, const struct expected_stamp *expected,
                       uint64_t n_had, int fd);
