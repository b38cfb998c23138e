#include "client/src/daemon/locate.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "client/src/base/lock.h"
#include "client/src/daemon/install.h"
#include "client/src/file/descriptor.h"
#include "proto/wire/endpoint.h"

/* A daemon that exits when idle may do so just as the library connects. */
#define START_ATTEMPTS 3

static bool only_root_can_replace(const char *folder)
{
    char path[PATH_MAX];
    if (!realpath(folder, path))
        return false;
    struct stat status;
    for (char *above = dirname(path);; above = dirname(above)) {
        if (stat(above, &status) || status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
            return false;
        if (strcmp(above, "/") == 0)
            return true;
    }
}

/* A descriptor grants access to its file. So send them only to a daemon run by this user, by root,
 * or by an account to which root has given a socket folder that nobody else can write. */
static bool is_trusted(uid_t listener, const struct sockaddr_un *address)
{
    if (listener == geteuid() || listener == 0)
        return true;
    struct sockaddr_un copy = *address;
    const char *folder = dirname(copy.sun_path);
    struct stat status;
    return stat(folder, &status) == 0 && status.st_uid == listener &&
           !(status.st_mode & (S_IWGRP | S_IWOTH)) && only_root_can_replace(folder);
}

static int check_listener(int socket, const struct sockaddr_un *address)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return fail_errno(errno, "cannot tell who runs the daemon");
    if (is_trusted(peer.uid, address))
        return H5C_OK;
    return FAIL(H5C_ERR_PERMISSION,
                "user %u listens at %s, and is neither you, root, nor the owner of a folder that "
                "root made for the socket",
                peer.uid, address->sun_path);
}

static int connect_socket(int socket, const struct sockaddr_un *address, int64_t deadline)
{
    while (connect(socket, (const struct sockaddr *)address, sizeof *address)) {
        int error = errno;
        if (error != EAGAIN && error != EINTR)
            return FAIL(error == EACCES ? H5C_ERR_PERMISSION : H5C_ERR_NO_DAEMON,
                        "no daemon can be reached at %s: %s", address->sun_path, errno_text(error));
        if (monotonic_ns() > deadline)
            return FAIL(H5C_ERR_TIMEOUT, "the daemon at %s takes no connections",
                        address->sun_path);
        sleep_ns(MILLISECOND); /* the listen backlog is full, and poll cannot wait for room */
    }
    return check_listener(socket, address);
}

static int dial(const struct sockaddr_un *address, int64_t deadline, int *fd)
{
    int error;
    do {
        *fd = fd_clear_of_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
        error = errno;
    } while (*fd < 0 && descriptors_make_room(error));
    int rc = *fd < 0 ? fail_errno(error, "cannot make a socket")
                     : connect_socket(*fd, address, deadline);
    if (rc)
        fd_close(fd);
    return rc;
}

static int dial_path(const char *path, int64_t deadline, int *socket, struct sockaddr_un *address)
{
    if (endpoint_from_path(path, address))
        return FAIL(H5C_ERR_INVALID, "the socket's path is longer than %zu bytes: %s",
                    sizeof address->sun_path - 1, path);
    return dial(address, deadline, socket);
}

static int dial_private(const h5c_client *client, uint64_t install, bool may_start,
                        int64_t deadline, int *socket, struct sockaddr_un *address)
{
    int error = -endpoint_private(may_start, install, address);
    if (error == EPERM)
        return FAIL(H5C_ERR_PERMISSION, "somebody else can write to the folder of %s",
                    address->sun_path);
    if (error && (may_start || error != ENOENT))
        return FAIL(H5C_ERR_NO_DAEMON, "cannot use the folder of %s: %s", address->sun_path,
                    errno_text(error));

    int rc = dial(address, deadline, socket);
    for (int i = 0; may_start && rc == H5C_ERR_NO_DAEMON && i < START_ATTEMPTS; i++) {
        rc = start_private_daemon(client->daemon_program, address->sun_path, deadline);
        if (rc)
            return rc;
        rc = dial(address, deadline, socket);
    }
    return rc;
}

int locate_daemon(const h5c_client *client, enum site site, bool may_start, int64_t deadline,
                  int *socket, struct sockaddr_un *address)
{
    if (site == NAMED_SITE || site == SYSTEM_SITE)
        return dial_path(site == NAMED_SITE ? client->named_socket : SYSTEM_SOCKET, deadline,
                         socket, address);
    struct install install;
    if (site == INSTALL_SITE)
        install_find(client->daemon_program, &install);
    return dial_private(client, site == INSTALL_SITE ? install_identity(&install) : 0, may_start,
                        deadline, socket, address);
}
