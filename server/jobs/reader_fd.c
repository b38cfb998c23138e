#include "server/jobs/reader_fd.h"

#include <errno.h>

#include "proto/model/status.h"

bool reader_fd_is_readable(int fd)
{
    int flags = fcntl(fd, F_GETFL), mode = flags & O_ACCMODE;
    return flags >= 0 && !(flags & O_PATH) && (mode == O_RDONLY || mode == O_RDWR);
}

int reader_fd_check(int fd, const struct stamp *expected, struct stamp *stamp, const char **cause)
{
    if (!reader_fd_is_readable(fd)) {
        *cause = "the descriptor is not open for reading";
        return H5C_ERR_PERMISSION;
    }
    struct file_status status;
    int rc = stat_fd(fd, STAT_CACHED, &status);
    if (rc == -EACCES || rc == -EPERM) {
        *cause = "its file system does not let the daemon's account in";
        return H5C_ERR_PERMISSION;
    }
    if (rc) {
        *cause = strerror(-rc);
        return rc == -ESTALE ? H5C_ERR_CHANGED : H5C_ERR_IO;
    }
    *stamp = stamp_like(&status, expected);
    *cause = "it is not a regular file";
    return S_ISREG(status.mode) ? H5C_OK : H5C_ERR_NOT_HDF5;
}
