/* What the daemon keeps for one uid. Users share the budgets, and nothing else. */
#ifndef SERVER_USER_H
#define SERVER_USER_H

#include "proto/table.h"
#include "server/quarantine.h"

struct user {
    struct daemon *daemon;
    uid_t uid;
    struct table versions; /* by device and inode */
    struct quarantine quarantine;
    size_t n_workers; /* those of the pool's workers that take this user's jobs */
};

#endif
