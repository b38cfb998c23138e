/*
 * Which connections and requests get in, and which sessions end when a budget is full. One that has
 * too much under way, or that leaves its replies unread, is not read from until that changes, so it
 * holds up only itself. What is shed is the worst session of the user whose sessions are worst.
 */
#pragma once

#include "server/session/session.h"

/* Takes over `socket`. */
void admission_accept(struct sessions *sessions, int socket);
/* Ends the stalled session that holds the most memory; if `urgent`, it need not be stalled. */
bool admission_shed_memory(struct sessions *sessions, bool urgent);
/* Gives a turn to the sessions that wait for the store. */
void admission_resume(struct sessions *sessions);
/* To be called several times a second. */
void admission_tick(struct sessions *sessions, int64_t now);
