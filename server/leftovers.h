/*
 * Descriptors that a reader has left unread in a connection that has ended. The kernel counts them
 * against the daemon until the reader closes its end, so we go on counting them against the user.
 */
#ifndef SERVER_LEFTOVERS_H
#define SERVER_LEFTOVERS_H

#include "server/user.h"

LIST_HEAD(leftovers, leftover);

/* Whether the other end has read all that was sent, or has closed. */
bool socket_is_drained(int socket);
/* Keeps a copy of the socket, and charges the user until it is drained. */
void leftovers_add(struct user *user, int socket, size_t n_fds, uint64_t bytes);
/* Forgets those that are drained, or all. */
void leftovers_sweep(struct leftovers *leftovers, bool all);

#endif
