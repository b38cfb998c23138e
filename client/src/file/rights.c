#include "client/src/file/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdatomic.h>

#include "proto/util/kernel.h"
#include "proto/util/table.h"

#define MOST_GROUPS 256
#define CALLS_PER_LOOK 1024

static bool find_capabilities(struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3])
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    return syscall(SYS_capget, &header, sets) == 0;
}

/* `access` checks as the real user, and gives root all of its permitted capabilities. */
static bool is_real_user(void)
{
    uid_t user = getuid();
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return user == geteuid() && getgid() == getegid() &&
           (user != 0 || (find_capabilities(sets) && sets[0].effective == sets[0].permitted));
}

bool rights_allow(int fd, const char *path)
{
    static atomic_bool kernel_lacks_it;
    if (!kernel_lacks_it) {
        if (syscall(KERNEL_FACCESSAT2, fd < 0 ? AT_FDCWD : fd, fd < 0 ? path : "", R_OK,
                    AT_EACCESS | AT_EMPTY_PATH) == 0)
            return true;
        if (errno != ENOSYS && errno != EPERM)
            return false;
        kernel_lacks_it = true;
    }
    /* Where `access` would answer for somebody else, say no: the caller then opens the file. */
    return is_real_user() && access(path, R_OK) == 0;
}

static uint64_t find_identity(void)
{
    struct {
        uid_t users[3];
        gid_t groups[3 + MOST_GROUPS];
    } ids = {0};
    uid_t *users = ids.users;
    gid_t *groups = ids.groups;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    bool is_fixed = find_capabilities(sets) && !sets[0].permitted && !sets[1].permitted &&
                    getresuid(users, users + 1, users + 2) == 0 &&
                    getresgid(groups, groups + 1, groups + 2) == 0 && users[0] == users[1] &&
                    users[0] == users[2] && groups[0] == groups[1] && groups[0] == groups[2] &&
                    getgroups(MOST_GROUPS, groups + 3) >= 0;
    return is_fixed ? hash_bytes(&ids, sizeof ids) | 1 : 0;
}

uint64_t rights_identity(void)
{
    static _Thread_local uint64_t identity;
    static _Thread_local unsigned n_calls;
    if (!identity && n_calls++ % CALLS_PER_LOOK == 0)
        identity = find_identity();
    return identity;
}
