/*
 * A stamp names one version of one file, as far as its file system allows.
 *
 * Two writes within one tick of the clock that makes stamps leave the same stamp. So a stamp is
 * trusted by its age, and an age is only ever a proven lower bound: the stamp may come from another
 * machine's clock, and ours then says nothing of how old it is.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "proto/wire/encoding.h"

/* A file that changed this recently is live: its writer may not have finished. */
#define STAMP_SETTLE_TIME (2 * SECOND)

/* A stamp has no padding, so it can be a hash key. Times are ns since 1970, modulo 2^64. */
struct stamp {
    uint64_t device, inode, size, mtime, ctime;
    uint64_t mount; /* 0 unless a later mount could have a file with the same other fields */
};

/* What the kind of file system means for its stamps, locks and descriptors. */
enum filesystem_trait {
    FS_OWN_CLOCK = 1, /* this machine's kernel sets the timestamps */
    FS_REMOTE = 2,    /* one server sets the timestamps, and an open refreshes the cached ones */
    FS_IMAGE = 4,     /* a read-only image: nothing changes while it is mounted */
    FS_MADE_UP_STAMPS = 8, /* two versions of a file can have one stamp for ever */
    FS_OVERLAY = 16,       /* a file's pages belong to a file in another file system */
    FS_HIDES_DEVICE = 32,  /* /proc/locks gives another device than stat does */
    FS_SERVER_LOCKS = 64,  /* a flock is a range lock at the server; F_OFD_GETLK sees it */
    FS_CLOSE_FIRST = 128,  /* close the descriptor before replying: it is locked, or space is low */
    FS_COHERENT = 256,     /* a plain stat is exact, and cheaper than a forced one */
    FS_READER_LOCKED = 512,  /* the reader has held a shared flock on this version of the file */
    FS_IGNORES_LOCKS = 1024, /* the reader stands in for a libhdf5 that has locking turned off */
    FS_ALL_TRAITS = 2047,
};

/* Whether the file system is local, so that no call on it costs a round trip to a server. */
static inline bool filesystem_is_local(unsigned traits)
{
    return traits & (FS_OWN_CLOCK | FS_IMAGE);
}

enum trust {
    TRUST_NONE,    /* a write could still leave the stamp as it is */
    TRUST_LIVE,    /* the stamp shows a change during a read, but nothing may be cached */
    TRUST_SETTLED, /* what is learnt from now on holds for as long as the stamp does */
};

struct file_status {
    struct stamp stamp; /* with no mount */
    uint64_t mount;     /* a mount id that is never reused, or 0 before Linux 6.8 */
    uint32_t mode, n_links, owner, group;
};

enum stat_freshness {
    STAT_FRESH = AT_STATX_FORCE_SYNC, /* asks the file server, if there is one */
    STAT_PLAIN = AT_STATX_SYNC_AS_STAT,
    STAT_CACHED = AT_STATX_DONT_SYNC, /* takes what the kernel has, and so does not wait */
};

/* The cheapest kind of stat that is sure to show a change. */
static inline enum stat_freshness exact_freshness(unsigned traits)
{
    return traits & FS_COHERENT ? STAT_PLAIN : STAT_FRESH;
}

/* Both return 0 or a negative errno. */
int stat_path(const char *path, enum stat_freshness freshness, struct file_status *status);
int stat_fd(int fd, enum stat_freshness freshness, struct file_status *status);
/* Uses the kernel's cached attributes, and so never waits for a server. */
bool fd_is_of_deleted_file(int fd);

/* The file's stamp for comparing with `known`: it includes a mount only if `known` does. */
static inline struct stamp stamp_like(const struct file_status *status, const struct stamp *known)
{
    struct stamp stamp = status->stamp;
    stamp.mount = known->mount && status->mount ? status->mount : known->mount;
    return stamp;
}

/* Returns once a write() that has moved the stamp has also finished copying its data. */
void await_running_write(int fd);
/*
 * Makes the next store to these bytes, through any process's mapping, move the stamp. A store to a
 * page that is already dirty would not. Call it before reading bytes that will be cached.
 */
void flush_mapped_writes(int fd, uint64_t offset, uint64_t size);

static inline bool stamp_same_file(const struct stamp *a, const struct stamp *b)
{
    return a->device == b->device && a->inode == b->inode && a->mount == b->mount;
}

static inline bool stamp_equal(const struct stamp *a, const struct stamp *b)
{
    return stamp_same_file(a, b) && a->size == b->size && a->mtime == b->mtime &&
           a->ctime == b->ctime;
}

static inline bool status_matches(const struct file_status *status, const struct stamp *known)
{
    struct stamp stamp = stamp_like(status, known);
    return stamp_equal(&stamp, known);
}

static inline bool stamp_is_coarse(const struct stamp *stamp)
{
    return stamp->ctime % MILLISECOND == 0;
}

/* How long the stamp's clock may stand still. The kernel's clock ticks at 100 Hz or more. */
static inline int64_t stamp_tick(const struct stamp *stamp)
{
    return stamp_is_coarse(stamp) ? STAMP_SETTLE_TIME : 20 * MILLISECOND;
}

/* How old the stamp looks by this machine's clock; negative if it lies in the future. */
int64_t stamp_apparent_age(const struct stamp *stamp);
/* Whether this kernel made the stamp, so that its apparent age is true. Ours are never coarse. */
bool stamp_is_ours(const struct stamp *stamp, unsigned traits);
/* How far to trust a stamp that is at least `age` old. Call it before re-checking the stamp. */
enum trust stamp_trust(const struct stamp *stamp, unsigned traits, int64_t age);

/* The version that a reader expects its descriptor to show, and how far to trust the stamp. */
struct expected_stamp {
    struct stamp stamp;
    unsigned traits;      /* of enum filesystem_trait */
    int64_t age;          /* a proven lower bound on the stamp's age */
    uint64_t fingerprint; /* of the file's start, for the keys of records; 0 if there is none */
};

/* An expected stamp is two values in a message: the stamp, and an optional array of the rest. */
void stamp_encode(struct buffer *out, const struct stamp *stamp);
void expected_stamp_encode_rest(struct buffer *out, const struct expected_stamp *expected);
void stamp_decode(struct cursor *in, struct stamp *stamp);
void expected_stamp_decode_rest(struct cursor *in, struct expected_stamp *expected);
