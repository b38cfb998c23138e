/* Finding the daemon, or starting a private one. */
#pragma once

#include "client/src/base/client.h"

enum site {
    NAMED_SITE,
    SYSTEM_SITE,
    USER_SITE,    /* the private daemon of whichever install came first */
    INSTALL_SITE, /* the private daemon of this install, with its current plugins */
};

/* Connects a non-blocking socket to a daemon that may be trusted with descriptors, and fills in its
 * address. H5C_ERR_NO_DAEMON if none listens. Only a private daemon can be started. */
int locate_daemon(const h5c_client *client, enum site site, bool may_start, int64_t deadline,
                  int *socket, struct sockaddr_un *address);

/* Returns once a daemon listens at `socket_path`. `program` may be NULL. */
int start_private_daemon(const char *program, const char *socket_path, int64_t deadline);
