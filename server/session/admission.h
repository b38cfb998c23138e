/*
 * Decides which connections and requests are accepted, and which sessions end when a budget is
 * full. A session that has too much under way, or leaves its replies unread, is not read from until
 * that changes, so it delays only itself. When a session must end, it is the largest one of the
 * user whose sessions hold the most.
 */
#pragma once

#include "server/session/session.h"

/* Takes over `socket`. */
void admission_accept(struct sessions *sessions, int socket);
/* Ends the stalled session that holds the most memory. If `urgent`, any session may be ended. */
bool admission_shed_memory(struct sessions *sessions, bool urgent);
/* Gives a turn to the sessions that wait for the store. */
void admission_resume(struct sessions *sessions);
/* To be called several times a second. */
void admission_tick(struct sessions *sessions, int64_t now);
