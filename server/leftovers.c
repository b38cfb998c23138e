#include "server/leftovers.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "server/closer.h"
#include "server/daemon.h"

struct leftover {
    LIST_ENTRY(leftover) in_daemon;
    struct user *user;
    int socket;
    size_t n_fds;
    uint64_t bytes;
};

bool socket_is_drained(int socket)
{
    int unread;
    return ioctl(socket, SIOCOUTQ, &unread) == 0 && unread == 0;
}

static void charge(const struct leftover *leftover, int sign)
{
    struct user *user = leftover->user;
    user->n_unread_fds += sign * leftover->n_fds;
    user->abandoned_bytes += sign * leftover->bytes;
    user->n_fds += sign;
    user->daemon->connections.n_leftovers += sign;
}

void leftovers_add(struct user *user, int socket, size_t n_fds, uint64_t bytes)
{
    struct leftover *leftover = malloc(sizeof *leftover);
    int copy = leftover ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        free(leftover);
        return;
    }
    *leftover = (struct leftover){.user = user, .socket = copy, .n_fds = n_fds, .bytes = bytes};
    LIST_INSERT_HEAD(&user->daemon->connections.leftovers, leftover, in_daemon);
    charge(leftover, 1);
}

void leftovers_sweep(struct leftovers *leftovers, bool all)
{
    for (struct leftover *leftover = LIST_FIRST(leftovers), *next; leftover; leftover = next) {
        next = LIST_NEXT(leftover, in_daemon);
        if (!all && !socket_is_drained(leftover->socket))
            continue;
        charge(leftover, -1);
        closer_release(leftover->socket);
        LIST_REMOVE(leftover, in_daemon);
        free(leftover);
    }
}
