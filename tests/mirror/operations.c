#include "tests/mirror/operations.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/mirror/nodes.h"
#include "tests/mirror/requests.h"

#define CACHE_SECONDS 60
#define MOST_READ_AHEADS 256

static void on_init(void *session, struct fuse_conn_info *connection)
{
    (void)session;
    connection->max_background = connection->congestion_threshold = MOST_READ_AHEADS;
}

/* Returns an errno. A deleted file is stale, which makes the kernel look its path up again. */
static int get_status(fuse_ino_t id, struct stat *status)
{
    if (fstat(node_descriptor(id), status))
        return errno;
    return status->st_nlink ? 0 : ESTALE;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    request_round_trip(REQUEST_LOOKUP);
    struct fuse_entry_param entry = {.attr_timeout = CACHE_SECONDS, .entry_timeout = CACHE_SECONDS};
    int error = get_status(parent, &entry.attr);
    if (error) {
        fuse_reply_err(request, error);
        return;
    }
    int fd = openat(node_descriptor(parent), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &entry.attr)) {
        fuse_reply_err(request, errno);
        if (fd >= 0)
            close(fd);
        return;
    }
    entry.ino = node_remember(fd, &entry.attr);
    if (entry.ino)
        fuse_reply_entry(request, &entry);
    else
        fuse_reply_err(request, ENOMEM);
}

static void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups)
{
    node_forget(id, lookups);
    fuse_reply_none(request);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)file;
    request_round_trip(REQUEST_GETATTR);
    struct stat status;
    int error = get_status(id, &status);
    if (error)
        fuse_reply_err(request, error);
    else
        fuse_reply_attr(request, &status, CACHE_SECONDS);
}

static void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    request_round_trip(REQUEST_READLINK);
    char target[PATH_MAX + 1] = "";
    if (readlinkat(node_descriptor(id), "", target, PATH_MAX) < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_readlink(request, target);
}

static void reply_opened(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", node_descriptor(id));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    file->fh = (uint64_t)fd;
    if (fd < 0)
        fuse_reply_err(request, errno);
    else if (fuse_reply_open(request, file))
        close(fd);
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    request_round_trip(REQUEST_OPEN);
    struct stat status;
    int error = get_status(id, &status);
    if (error) {
        fuse_reply_err(request, error);
        return;
    }
    /* Close-to-open consistency: an open drops the pages and attributes of an older version. */
    file->keep_cache = !node_has_changed(id, &status);
    if (!file->keep_cache)
        fuse_lowlevel_notify_inval_inode(*(struct fuse_session **)fuse_req_userdata(request), id,
                                         -1, 0);
    reply_opened(request, id, file);
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)id;
    request_round_trip(REQUEST_READ);
    struct fuse_bufvec data = FUSE_BUFVEC_INIT(size);
    data.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK;
    data.buf[0].fd = (int)file->fh;
    data.buf[0].pos = offset;
    fuse_reply_data(request, &data, 0);
}

/* NFS takes it at the server too. */
static void on_flock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file, int operation)
{
    (void)id;
    request_round_trip(REQUEST_LOCK);
    fuse_reply_err(request, flock((int)file->fh, operation) ? errno : 0);
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)id;
    request_count(REQUEST_RELEASE); /* NFSv3 has no close */
    close((int)file->fh);
    fuse_reply_err(request, 0);
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    (void)id;
    request_round_trip(REQUEST_READDIR);
    _Alignas(struct dirent64) char found[4096];
    char reply[4096];
    int fd = (int)file->fh;
    ssize_t length =
        lseek(fd, offset, SEEK_SET) < 0 ? -1 : syscall(SYS_getdents64, fd, found, sizeof found);
    if (length < 0) {
        fuse_reply_err(request, errno);
        return;
    }
    size_t room = size < sizeof reply ? size : sizeof reply, used = 0;
    for (ssize_t at = 0; at < length;) {
        const struct dirent64 *entry = (const struct dirent64 *)(found + at);
        struct stat status = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        size_t needed = fuse_add_direntry(request, reply + used, room - used, entry->d_name,
                                          &status, entry->d_off);
        if (needed > room - used)
            break;
        used += needed;
        at += entry->d_reclen;
    }
    fuse_reply_buf(request, reply, used);
}

static void on_statfs(fuse_req_t request, fuse_ino_t id)
{
    request_round_trip(REQUEST_STATFS);
    struct statvfs status;
    if (fstatvfs(node_descriptor(id), &status))
        fuse_reply_err(request, errno);
    else
        fuse_reply_statfs(request, &status);
}

/* No file has any. ENOSYS would stop the kernel asking, and so hide the cost. */
static void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size)
{
    (void)id, (void)name, (void)size;
    request_round_trip(REQUEST_XATTR);
    fuse_reply_err(request, ENODATA);
}

const struct fuse_lowlevel_ops mirror_operations = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .flock = on_flock,
    .release = on_release,
    .opendir = on_open,
    .readdir = on_readdir,
    .releasedir = on_release,
    .statfs = on_statfs,
    .getxattr = on_getxattr,
};
