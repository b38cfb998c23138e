/* Where daemons listen. Errors are -errno. */
#pragma once

#include <sys/un.h>

#include "proto/util/base.h"

#define PROGRAM_NAME "h5cached"
/* How the library tells a daemon that it starts where the hdf5plugin package keeps its filters. */
#define HDF5PLUGIN_VARIABLE "H5C_HDF5PLUGIN"
#define SOCKET_VARIABLE "H5C_SOCKET"
#define SYSTEM_FOLDER "/run/h5cached"
#define SYSTEM_SOCKET SYSTEM_FOLDER "/socket"

/* -ENAMETOOLONG if the path does not fit. */
int endpoint_from_path(const char *path, struct sockaddr_un *address);

/*
 * The socket of this user's private daemon, on this host and in this batch job. It lies in a folder
 * that only the user can enter, which `create` makes. -EPERM if somebody else has that folder; the
 * address is filled in all the same, for messages. `install` is 0 for the socket that all share.
 */
int endpoint_private(bool create, uint64_t install, struct sockaddr_un *address);
