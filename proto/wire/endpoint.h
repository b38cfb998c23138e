/* Where daemons listen. Errors are -errno. */
#pragma once

#include <sys/un.h>

#include "proto/util/base.h"

#define PROGRAM_NAME "h5cached"
/* How the library tells a daemon that it starts where the hdf5plugin package keeps its filters. */
#define HDF5PLUGIN_VARIABLE "H5C_HDF5PLUGIN"
/* Set by `h5cctl run` if its daemon ends with the command, and its store keeps no contents. */
#define BRIEF_DAEMON_VARIABLE "H5C_BRIEF_DAEMON"
/* Set for the daemon of `h5cctl run`, whose log is the command's standard error. */
#define QUIET_START_VARIABLE "H5C_QUIET_START"
#define SOCKET_VARIABLE "H5C_SOCKET"
#define SYSTEM_FOLDER "/run/h5cached"
#define SYSTEM_SOCKET SYSTEM_FOLDER "/socket"

/* -ENAMETOOLONG if the path does not fit. */
int endpoint_from_path(const char *path, struct sockaddr_un *address);

/*
 * The socket of this user's private daemon, on this host and in this batch job. Its folder is the
 * user's alone, and is made if `create` is set. Returns -EPERM if somebody else controls the
 * folder; the address is still filled in, for messages. `install` is 0 for the socket common to all
 * installs.
 */
int endpoint_private(bool create, uint64_t install, struct sockaddr_un *address);
