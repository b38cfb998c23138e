#include "proto/util/inherited_fds.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "proto/util/base.h"

/* The default of fs.nr_open. */
#define MOST_FDS (1 << 20)

/* Stops at the first `visit` that returns an error. Allocates nothing, so is safe after fork. */
static int visit_fds_from(int lowest, int (*visit)(void *context, int fd), void *context)
{
    int error = 0, folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        for (int fd = lowest, end = MIN(getdtablesize(), MOST_FDS); !error && fd < end; fd++)
            error = visit(context, fd);
        return error;
    }
    _Alignas(struct dirent64) char entries[2048];
    for (long size;
         !error && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; !error && at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            int fd = (int)strtol(entry->d_name, NULL, 10);
            if (entry->d_name[0] != '.' && fd >= lowest && fd != folder)
                error = visit(context, fd);
            at += entry->d_reclen;
        }
    close(folder);
    return error;
}

static int close_now(void *unused, int fd)
{
    (void)unused;
    close(fd);
    return 0;
}

void close_fds_from(int lowest)
{
    visit_fds_from(lowest, close_now, NULL);
}

int silence_fds_up_to(int highest)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC), rc = null < 0 ? -errno : 0;
    for (int fd = STDIN_FILENO; !rc && fd <= highest; fd++)
        rc = dup2(null, fd) < 0 ? -errno : 0;
    fd_close(&null);
    return rc;
}

int spawn_pass_fd(posix_spawn_file_actions_t *actions, int fd, int as)
{
    /* Before glibc 2.29, a descriptor that is copied onto itself still closes at the exec. */
    if (fd == as)
        return fcntl(fd, F_SETFD, 0) ? errno : 0;
    return posix_spawn_file_actions_adddup2(actions, fd, as);
}

static int close_in_child(void *actions, int fd)
{
    int error = fcntl(fd, F_GETFD) == 0 ? posix_spawn_file_actions_addclose(actions, fd) : 0;
    return error == EBADF ? 0 : error; /* `fd` is above a limit that was lowered after its open */
}

int spawn_close_fds_from(posix_spawn_file_actions_t *actions, int lowest)
{
    return visit_fds_from(lowest, close_in_child, actions);
}
