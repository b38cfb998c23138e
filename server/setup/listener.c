#include "server/setup/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "server/os/log.h"
#include "server/setup/service_manager.h"

#define LOCK_PATIENCE SECOND
#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static enum listen_result fail(const char *path, const char *cause)
{
    log_line("cannot listen on %s: %s", path, cause);
    return LISTEN_FAILED;
}

/*
 * Keeps daemons that start or stop together from removing each other's sockets. Anybody can hold a
 * lock on a shared folder, and some file systems have none, so failing to get it is not fatal.
 */
static void lock_folder(int folder)
{
    int64_t deadline = monotonic_ns() + LOCK_PATIENCE;
    while (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && monotonic_ns() < deadline)
        usleep(500);
}

static int open_folder(struct sockaddr_un address)
{
    const char *path = dirname(address.sun_path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 ? folder : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* 0 if somebody listens there, else an errno. */
static int probe(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    int error = fd < 0 || connect(fd, address, sizeof *address) ? errno : 0;
    fd_close(&fd);
    return error == EAGAIN ? 0 : error;
}

static enum listen_result clear_name(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status))
        return errno == ENOENT ? LISTEN_OK : fail(path, strerror(errno));
    if (!S_ISSOCK(status.st_mode))
        return fail(path, "it exists and is not a socket");
    int error = probe(address);
    if (error == 0)
        return LISTEN_TAKEN;
    if (error != ECONNREFUSED)
        return fail(path, strerror(error));
    return unlink(path) ? fail(path, strerror(errno)) : LISTEN_OK;
}

static enum listen_result take_name(struct listener *listener, bool for_everybody)
{
    const char *path = listener->address.sun_path;
    listener->socket = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (listener->socket < 0)
        return fail(path, strerror(errno));
    mode_t previous = umask(for_everybody ? 0111 : 0177);
    int rc = bind(listener->socket, &listener->address, sizeof listener->address);
    umask(previous);
    listener->named = rc == 0 && lstat(path, &listener->bound) == 0;
    if (!listener->named || listen(listener->socket, SOMAXCONN))
        return fail(path, strerror(errno));
    return LISTEN_OK;
}

static enum listen_result inherit(struct listener *listener, int fd)
{
    socklen_t size = sizeof listener->address - 1;
    if (fd == MANAGER_GAVE_UNUSABLE || getsockname(fd, &listener->address, &size) ||
        fcntl(fd, F_SETFL, O_NONBLOCK))
        return fail("the service manager's socket",
                    "there must be one, a listening UNIX stream socket");
    listener->socket = fd;
    listener->inherited = true;
    return LISTEN_OK;
}

enum listen_result listener_init(struct listener *listener, const char *path, bool for_everybody)
{
    *listener = (struct listener){.socket = -1, .folder = -1};
    int inherited = service_manager_take_socket();
    if (inherited != MANAGER_GAVE_NONE)
        return inherit(listener, inherited);
    struct sockaddr_un *address = &listener->address;
    if (path && endpoint_from_path(path, address))
        return fail(path, "a socket's path can have at most 107 bytes");
    int rc = path ? 0 : endpoint_private(true, 0, address);
    if (rc)
        return fail(address->sun_path,
                    rc == -EPERM ? "its folder is not this user's alone" : strerror(-rc));
    if (for_everybody && strcmp(address->sun_path, SYSTEM_SOCKET) == 0) {
        mode_t previous = umask(0);
        mkdir(SYSTEM_FOLDER, 0755);
        umask(previous);
    }
    listener->folder = open_folder(*address);
    if (listener->folder < 0)
        return fail(address->sun_path, strerror(errno));

    lock_folder(listener->folder);
    enum listen_result result = clear_name(address);
    if (result == LISTEN_OK)
        result = take_name(listener, for_everybody);
    flock(listener->folder, LOCK_UN);
    return result;
}

void listener_unlink(struct listener *listener)
{
    if (!listener->named)
        return;
    listener->named = false;
    struct sockaddr_un address = listener->address;
    const char *name = basename(address.sun_path);
    struct stat status;
    lock_folder(listener->folder);
    if (fstatat(listener->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_dev == listener->bound.st_dev && status.st_ino == listener->bound.st_ino)
        unlinkat(listener->folder, name, 0);
    flock(listener->folder, LOCK_UN);
}

void listener_deinit(struct listener *listener)
{
    listener_unlink(listener);
    fd_close(&listener->socket);
    fd_close(&listener->folder);
}
