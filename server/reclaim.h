/* What goes, and whose, when memory is short. */
#ifndef SERVER_RECLAIM_H
#define SERVER_RECLAIM_H

#include "proto/util/base.h"

struct daemon;
struct user;

/* Gives memory back if too much is in use. Cheap if not. */
void reclaim_if_over_budget(struct daemon *daemon);
/*
 * The last resort for a job that all the free memory did not suffice for: the user's answers and
 * open files go, and the files of others who are at rest. False if that would gain too little.
 */
bool reclaim_idle(struct user *user);

#endif
