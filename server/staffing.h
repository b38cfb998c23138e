/*
 * How many workers each user has. A daemon for one user keeps --workers of them. A shared one
 * starts them as users need them, and takes them from those who have more.
 */
#ifndef SERVER_STAFFING_H
#define SERVER_STAFFING_H

#include "server/pool.h"

/* False, and logged, if the first workers do not start. */
bool staffing_start(struct daemon *daemon);
/* The worker that should open the user's next file, or NULL if none can be had. */
struct worker *staffing_pick(struct user *user);
/* Replaces the missing, and lets the idle go. To be called several times a second. */
void staffing_tick(struct daemon *daemon, int64_t now);

#endif
