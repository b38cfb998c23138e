/* Where daemons listen. Errors are -errno. */
#pragma once

#include <sys/un.h>

#include "proto/util/base.h"

#define SOCKET_VARIABLE "H5C_SOCKET"
#define SYSTEM_FOLDER "/run/h5cached"
#define SYSTEM_SOCKET SYSTEM_FOLDER "/socket"

/* -ENAMETOOLONG if the path does not fit. */
int endpoint_from_path(const char *path, struct sockaddr_un *address);

/*
 * The socket of this user's private daemon, on this host and in this batch job. It lies in a folder
 * that only the user can enter, which `create` makes. -EPERM if somebody else has that folder; the
 * address is filled in all the same, for messages.
 */
int endpoint_private(bool create, struct sockaddr_un *address);
