/* A stamp names one version of one file. */
#ifndef PROTO_STAMP_H
#define PROTO_STAMP_H

#include <fcntl.h>
#include <sys/stat.h>

#include "proto/wire.h"

/* A file that changed this recently is live: a later change might leave its stamp as it is. */
#define STAMP_SETTLE_TIME (2 * SECOND)

/* It has no padding, so it can be a hash key. Times are nanoseconds since 1970, modulo 2^64. */
struct stamp {
    uint64_t device, inode, size, mtime, ctime;
};

struct file_status {
    struct stamp stamp;
    mode_t mode;
    bool deleted;
};

enum stat_freshness {
    STAT_FRESH = AT_STATX_FORCE_SYNC, /* asks the file server, if there is one */
    STAT_CACHED = AT_STATX_DONT_SYNC, /* takes what the kernel has, and so does not wait */
};

/* Both return 0 or a negative errno. */
int stat_path(const char *path, struct file_status *status);
int stat_fd(int fd, enum stat_freshness freshness, struct file_status *status);

/* Returns once a write() that has moved the stamp has also finished copying its data. */
void await_running_write(int fd);

static inline bool stamp_same_file(const struct stamp *a, const struct stamp *b)
{
    return a->device == b->device && a->inode == b->inode;
}

static inline bool stamp_equal(const struct stamp *a, const struct stamp *b)
{
    return stamp_same_file(a, b) && a->size == b->size && a->mtime == b->mtime &&
           a->ctime == b->ctime;
}

/* Nanoseconds from the last change to `now` (CLOCK_REALTIME); negative if that lies ahead. */
int64_t stamp_age(const struct stamp *stamp, int64_t now);

static inline bool stamp_is_live(const struct stamp *stamp, int64_t now)
{
    return stamp_age(stamp, now) < STAMP_SETTLE_TIME;
}

void stamp_write(struct writer *writer, const struct stamp *stamp);
void stamp_read(struct reader *reader, struct stamp *stamp);

#endif
