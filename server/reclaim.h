/* What goes, and whose, when memory is short. */
#ifndef SERVER_RECLAIM_H
#define SERVER_RECLAIM_H

#include "proto/base.h"

struct daemon;

/* Gives memory back if too much is in use. Cheap if not. */
void reclaim_if_over_budget(struct daemon *daemon);
/* Whether so many bytes of answers could make the difference to a worker. */
bool reclaim_is_worthwhile(const struct daemon *daemon, uint64_t bytes);
/* Gives what has been freed back to the kernel. */
void reclaim_own_heap(struct daemon *daemon);

#endif
