/* Finding the daemon, or starting a private one. */
#pragma once

#include "client/src/base/client.h"

enum route {
    USUAL_DAEMON, /* the one that was named, else the system's, else the user's own */
    OWN_DAEMON,   /* for what the usual one cannot do for this user */
};

/*
 * Connects a non-blocking socket to a daemon that may be trusted with descriptors, and says where.
 * H5C_ERR_NO_DAEMON if none listens.
 */
int locate_daemon(const h5c_client *client, enum route route, bool may_start, int64_t deadline,
                  int *socket, struct sockaddr_un *address);

/* Returns once a daemon listens at `socket_path`. `program` may be NULL. */
int start_private_daemon(const char *program, const char *socket_path, int64_t deadline);
