/* Passes the events that a user's readers report on to that user's `h5cctl trace`. */
#pragma once

#include "server/session/session.h"

/* Makes the session a watcher, if it is none yet. False if its user has too many. */
bool watcher_start(struct session *session);
/* Takes any session. */
void watcher_stop(struct session *session);
/* Writes the two values of the reply to OP_TRACE, and forgets those events. */
void watcher_take_events(struct session *session, struct buffer *out);

/* Tells a session that has just got its counter page whether it is watched. */
void watchers_greet(struct session *reader);
/* `n_lost` counts the events that the reader could not send before this one. */
void watchers_relay(const struct session *reader, uint64_t n_lost, struct bytes event);
