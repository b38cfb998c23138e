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

struct credentials {
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    uid_t users[3]; /* real, effective and saved */
    gid_t groups[3 + MOST_GROUPS];
};

/* Returns their hash, or 0 if they cannot be had. */
static uint64_t find_credentials(struct credentials *own)
{
    uid_t *users = own->users;
    gid_t *groups = own->groups;
    memset(own->sets, 0, sizeof own->sets);
    int n_groups = getgroups(MOST_GROUPS, groups + 3);
    if (n_groups < 0 || !find_capabilities(own->sets) || getresuid(users, users + 1, users + 2) ||
        getresgid(groups, groups + 1, groups + 2))
        return 0;
    return hash_bytes(own, (size_t)((char *)(groups + 3 + n_groups) - (char *)own)) | 1;
}

static uint64_t find_identity(void)
{
    struct credentials own;
    uint64_t hash = find_credentials(&own);
    const uid_t *users = own.users;
    const gid_t *groups = own.groups;
    bool is_fixed = hash && !own.sets[0].permitted && !own.sets[1].permitted &&
                    users[0] == users[1] && users[0] == users[2] && groups[0] == groups[1] &&
                    groups[0] == groups[2];
    return is_fixed ? hash : 0;
}

uint64_t rights_identity(void)
{
    static _Thread_local uint64_t identity;
    static _Thread_local unsigned n_calls;
    if (!identity && n_calls++ % CALLS_PER_LOOK == 0)
        identity = find_identity();
    return identity;
}

uint64_t rights_hash(void)
{
    struct credentials own;
    uint64_t hash = rights_identity();
    if (hash || !(hash = find_credentials(&own)))
        return hash;
    return own.users[1] == 0 || !(own.sets[0].effective | own.sets[1].effective) ? hash : 0;
}
