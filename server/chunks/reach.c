#include "server/chunks/reach.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "proto/model/stamp.h"
#include "proto/util/control_group.h"

struct root_identity {
    uint64_t mount, inode, device; /* each mount namespace has mounts of its own */
};

static bool identify_root(int root, struct root_identity *identity)
{
    char name[sizeof "/proc/self/fdinfo/2147483647"];
    snprintf(name, sizeof name, "/proc/self/fdinfo/%d", root);
    struct file_status status;
    if (stat_fd(root, STAT_CACHED, &status) || !S_ISDIR(status.mode))
        return false;
    *identity = (struct root_identity){.inode = status.stamp.inode, .device = status.stamp.device};
    return kernel_figures_sum(AT_FDCWD, name, (const char *[]){"mnt_id:", NULL}, &identity->mount);
}

/* Appends the option's size and value. An option that the kernel lacks is empty. */
static bool append_peer_option(struct buffer *reach, int socket, int option)
{
    socklen_t size = 0;
    if (getsockopt(socket, SOL_SOCKET, option, NULL, &size) && errno != ERANGE)
        size = 0;
    buffer_append(reach, &size, sizeof size);
    char *value = buffer_reserve(reach, size);
    if (!value || (size > 0 && getsockopt(socket, SOL_SOCKET, option, value, &size)))
        return false;
    reach->size += size;
    return true;
}

bool reach_describe(struct buffer *reach, int socket, int root, uint64_t rights)
{
    struct root_identity identity;
    struct ucred peer;
    if (!identify_root(root, &identity) ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return false;
    uint64_t ids[] = {peer.uid, peer.gid, rights};
    buffer_append(reach, ids, sizeof ids);
    buffer_append(reach, &identity, sizeof identity);
    return append_peer_option(reach, socket, SO_PEERGROUPS) &&
           append_peer_option(reach, socket, SO_PEERSEC);
}

bool is_own_root(int root)
{
    struct root_identity given, own;
    int fd = open("/", O_PATH | O_CLOEXEC);
    bool is_same = fd >= 0 && identify_root(fd, &own) && identify_root(root, &given) &&
                   memcmp(&own, &given, sizeof own) == 0;
    fd_close(&fd);
    return is_same;
}
