#include "client/src/source.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "client/src/process.h"

/* The kernel's clock for files ticks at least 100 times a second. */
#define FINE_TICK (20 * MILLISECOND)
#define LEAST_ATTEMPTS 8
#define RETRY_TIME SECOND
#define LONGEST_PAUSE (16 * MILLISECOND)
#define SETTLE_POLL_TIME (10 * MILLISECOND)

static bool is_remote(int fd, uint64_t device)
{
    static _Thread_local uint64_t last_local_device = UINT64_MAX;
    struct statfs found;
    if (device == last_local_device)
        return false;
    if (fstatfs(fd, &found))
        return true;
    switch ((uint32_t)found.f_type) {
    case NFS_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case FUSE_SUPER_MAGIC:
    case V9FS_MAGIC:
    case AFS_FS_MAGIC:
        return true;
    default:
        last_local_device = device;
        return false;
    }
}

static void destroy_file(struct node *node)
{
    struct file *file = CONTAINER_OF(node, struct file, node);
    descriptor_drop_locked(&file->descriptor);
    free(file);
}

static int open_and_stat(struct source *source, const char *path, struct stamp *stamp)
{
    int rc = descriptor_open(path, &source->descriptor);
    if (rc)
        return rc;
    struct file_status status;
    int error = -stat_fd(source->descriptor->fd, STAT_FRESH, &status);
    if (error)
        return fail_errno(error, "cannot stat");
    if (!S_ISREG(status.mode))
        return FAIL(H5C_ERR_NOT_HDF5, "not an HDF5 file: it is a %s",
                    S_ISDIR(status.mode) ? "folder" : "device");
    *stamp = status.stamp;
    return H5C_OK;
}

static bool is_within_tick(const struct stamp *stamp, int64_t now)
{
    bool coarse = stamp->ctime % MILLISECOND == 0;
    return stamp_age(stamp, now) < (coarse ? STAMP_SETTLE_TIME : FINE_TICK);
}

static int open_new_version(struct source *source, const char *path, size_t path_size)
{
    /* The time from before the stat: a file must have been settled when it was stamped. */
    int64_t now = clock_ns(CLOCK_REALTIME);
    struct stamp stamp;
    int rc = open_and_stat(source, path, &stamp);
    if (rc)
        return rc;
    struct file *file = malloc(sizeof *file + path_size + 1);
    if (!file)
        return FAIL_NO_MEMORY();
    *file = (struct file){.stamp = stamp,
                          .remote = is_remote(source->descriptor->fd, stamp.device),
                          .live = stamp_is_live(&stamp, now)};
    node_init(&file->node, sizeof *file + path_size, destroy_file);
    memcpy(file->path, path, path_size + 1);
    source->file = file;

    if (file->live) {
        source->within_tick = is_within_tick(&stamp, now);
    } else {
        cache_add(&source->client->layouts, &source->client->files, &file->node, file->path,
                  path_size);
        if (!file->remote)
            descriptor_keep(source->descriptor, &file->descriptor);
    }
    return H5C_OK;
}

int source_open(h5c_client *client, const char *path, struct source *source)
{
    *source = (struct source){.client = client};
    size_t path_size = strlen(path);
    struct node *node = cache_find(&client->files, path, path_size);
    if (node) {
        source->file = CONTAINER_OF(node, struct file, node);
        if (!source->file->remote || source_need_descriptor(source) == H5C_OK)
            return H5C_OK;
        cache_remove(node);
        source_close(source);
    }
    int rc = open_new_version(source, path, path_size);
    if (rc)
        source_close(source);
    return rc;
}

int source_need_descriptor(struct source *source)
{
    struct file *file = source->file;
    if (source->descriptor || (source->descriptor = descriptor_use(&file->descriptor)))
        return H5C_OK;
    struct stamp stamp;
    int rc = open_and_stat(source, file->path, &stamp);
    if (rc == H5C_OK && !stamp_equal(&stamp, &file->stamp))
        rc = FAIL(H5C_ERR_CHANGED, "the file has changed");
    if (rc) {
        descriptor_release(source->descriptor);
        source->descriptor = NULL;
    } else if (!file->remote) {
        descriptor_keep(source->descriptor, &file->descriptor);
    }
    return rc;
}

bool source_is_current(struct source *source)
{
    struct file *file = source->file;
    struct file_status now;
    bool current = stat_path(file->path, &now) == 0 &&
                   (file->swmr ? stamp_same_file(&now.stamp, &file->stamp) &&
                                     now.stamp.size >= file->stamp.size
                               : stamp_equal(&now.stamp, &file->stamp)) &&
                   (!source->descriptor || descriptor_is_intact(source->descriptor));
    if (!current)
        cache_remove(&file->node);
    return current;
}

void source_close(struct source *source)
{
    descriptor_release(source->descriptor);
    node_unref(source->file ? &source->file->node : NULL);
    *source = (struct source){.client = source->client};
}

void source_heed(struct source *source, uint64_t flags)
{
    struct file *file = source->file;
    if (flags & REPLY_OPENED)
        file->opened_for_us = true;
    if (flags & REPLY_SWMR)
        file->swmr = true;
    if (flags & REPLY_LIVE && !atomic_exchange(&file->live, true))
        cache_remove(&file->node);
}

void source_witness(struct source *source, const void *data, size_t size)
{
    if (source->within_tick)
        source->witness += hash_bytes(data, size);
}

int source_read(struct source *source, void *buffer, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = offset > (uint64_t)INT64_MAX - size
                          ? 0
                          : pread(source->descriptor->fd, (char *)buffer + done, size - done,
                                  (off_t)(offset + done));
        if (got == 0)
            return FAIL(H5C_ERR_CORRUPT,
                        "the file is truncated: %zu bytes at %" PRIu64 " lie past its end", size,
                        offset);
        if (got < 0 && errno != EINTR)
            return fail_errno(errno, "cannot read");
        done += (size_t)MAX(got, 0);
    }
    source_witness(source, buffer, size);
    return H5C_OK;
}

bool source_has_cached(const struct source *source, uint64_t offset)
{
    char byte;
    struct iovec probe = {&byte, 1};
    return preadv2(source->descriptor->fd, &probe, 1, (off_t)offset, RWF_NOWAIT) >= 0 ||
           errno != EAGAIN;
}

void source_announce(const struct source *source, uint64_t offset, uint64_t size)
{
    /* The kernel's own read-ahead takes over within a long read. */
    posix_fadvise(source->descriptor->fd, (off_t)offset, (off_t)MIN(size, MIB),
                  POSIX_FADV_WILLNEED);
}

/* A mark with no lock is a writer's only if the file goes on changing. */
static int await_settling(struct source *source)
{
    const struct stamp *stamp = &source->file->stamp;
    int64_t give_up = monotonic_ns() + MIN(STAMP_SETTLE_TIME + SECOND, source->client->timeout);
    while (monotonic_ns() < give_up && source_is_current(source)) {
        if (!stamp_is_live(stamp, clock_ns(CLOCK_REALTIME)))
            return H5C_ERR_CHANGED;
        sleep_ns(SETTLE_POLL_TIME);
    }
    return FAIL(H5C_ERR_BUSY, "a writer has the file open");
}

/* What a pass within the tick saw, for the next one to confirm. */
struct sighting {
    struct stamp stamp;
    uint64_t witness;
};

static bool is_confirmed(const struct source *source, int status, struct sighting *last)
{
    if (!source->within_tick || source->file->swmr || status == H5C_ERR_BUSY)
        return true;
    struct sighting previous = *last;
    *last = (struct sighting){source->file->stamp, source->witness + (uint64_t)status};
    return stamp_equal(&previous.stamp, &last->stamp) && previous.witness == last->witness;
}

static int attempt(h5c_client *client, const char *path, source_work *work, void *context,
                   struct sighting *last)
{
    struct source source;
    int rc = source_open(client, path, &source);
    if (rc)
        return rc;
    rc = work(&source, context);
    /* These say nothing of the file's content, and would only cost as much again. */
    bool is_final = rc == H5C_ERR_BUSY || rc == H5C_ERR_TIMEOUT || rc == H5C_ERR_NO_DAEMON;
    if (rc == STATUS_UNSETTLED)
        rc = await_settling(&source);
    else if ((!source_is_current(&source) || !is_confirmed(&source, rc, last)) && !is_final)
        rc = H5C_ERR_CHANGED;
    if (rc == H5C_ERR_CHANGED)
        cache_remove(&source.file->node);
    source_close(&source);
    return rc;
}

int with_source(h5c_client *client, const char *path, source_work *work, void *context)
{
    struct sighting last = {0};
    int64_t give_up = 0, pause = 100 * MICROSECOND;
    for (int n_attempts = 1;; n_attempts++) {
        int rc = attempt(client, path, work, context, &last);
        if (rc != H5C_ERR_CHANGED)
            return rc;
        int64_t now = monotonic_ns();
        if (n_attempts == 1)
            give_up = now + MIN(RETRY_TIME, client->timeout);
        if (n_attempts >= LEAST_ATTEMPTS && now > give_up)
            return FAIL(rc, "the file changed during each of %d attempts to read it", n_attempts);
        if (n_attempts > 2) {
            sleep_ns(pause);
            pause = MIN(2 * pause, LONGEST_PAUSE);
        }
    }
}
