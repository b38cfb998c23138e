#include "client/src/source.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/vfs.h>

/* The kernel's clock for files ticks at least 100 times a second. */
#define FINE_TICK (20 * MILLISECOND)
#define LONGEST_READ_BYTES (32 * MIB) /* between two looks for an interruption */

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

int64_t tick_time_left(const struct stamp *stamp, int64_t now)
{
    bool coarse = stamp->ctime % MILLISECOND == 0;
    return (coarse ? STAMP_SETTLE_TIME : FINE_TICK) - MAX(stamp_age(stamp, now), -SECOND);
}

static int open_new_version(struct source *source, const char *path, bool uncached)
{
    size_t path_size = strlen(path);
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
                          .live = uncached || stamp_is_live(&stamp, now)};
    node_init(&file->node, sizeof *file + path_size, destroy_file);
    memcpy(file->path, path, path_size + 1);
    source->file = file;

    if (file->live) {
        source->within_tick = tick_time_left(&stamp, now) > 0;
    } else {
        cache_add(&source->client->layouts, &source->client->files, &file->node, file->path,
                  path_size);
        if (!file->remote)
            descriptor_keep(source->descriptor, &file->descriptor);
    }
    return H5C_OK;
}

int source_open_uncached(const char *path, struct source *source)
{
    int rc = open_new_version(source, path, true);
    if (rc)
        source_close(source);
    return rc;
}

int source_open(h5c_client *client, const char *path, struct source *source)
{
    *source = (struct source){.client = client, .name = path};
    struct node *node = cache_find(&client->files, path, strlen(path));
    if (node) {
        source->file = CONTAINER_OF(node, struct file, node);
        if (!source->file->reused)
            source->file->reused = true;
        if (!source->file->remote || source_need_descriptor(source) == H5C_OK)
            return H5C_OK;
        cache_remove(node);
        source_close(source);
    }
    source->name = path;
    int rc = open_new_version(source, path, false);
    if (rc == H5C_ERR_NO_FILE)
        rc = source_open_spread(path, source);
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

static bool file_is_current(struct source *root, struct file *file)
{
    struct file_status now;
    bool current = stat_path(file->path, &now) == 0 &&
                   (file_is_growing(file) ? stamp_same_file(&now.stamp, &file->stamp) &&
                                                now.stamp.size >= file->stamp.size
                                          : stamp_equal(&now.stamp, &file->stamp));
    if (!current)
        cache_remove(&file->node);
    root->misled |= !current && file->reused;
    return current;
}

bool source_is_current(struct source *source)
{
    bool current = file_is_current(source, source->file);
    if (source->descriptor && !descriptor_is_intact(source->descriptor)) {
        cache_remove(&source->file->node);
        current = false;
    }
    for (size_t i = 0; i < source->n_others; i++)
        current &= source_is_current(&source->others[i]);
    /* All of them, so that one more attempt is enough. */
    struct file **files = (struct file **)source->dependencies.data;
    for (size_t i = 0; i < source->dependencies.size / sizeof(struct file *); i++)
        current &= file_is_current(source, files[i]);
    return current;
}

void source_close(struct source *source)
{
    for (size_t i = 0; i < source->n_others; i++)
        source_close(&source->others[i]);
    free(source->others);
    struct file **files = (struct file **)source->dependencies.data;
    for (size_t i = 0; i < source->dependencies.size / sizeof(struct file *); i++)
        node_unref(&files[i]->node);
    writer_deinit(&source->dependencies);
    descriptor_release(source->descriptor);
    node_unref(source->file ? &source->file->node : NULL);
    *source = (struct source){.client = source->client};
}

void source_heed(struct source *source, uint64_t flags)
{
    struct file *file = source->file;
    if (flags & REPLY_OPENED)
        file->opened_for_us = true;
    if (flags & REPLY_KNOWN)
        file->n_known_replies++;
    if (flags & REPLY_SWMR)
        file->seen_swmr = true;
    else
        file->seen_plain = true;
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
        int rc = check_interruption(source->client);
        if (rc)
            return rc;
        ssize_t got = offset > (uint64_t)INT64_MAX - size
                          ? 0
                          : pread(source->descriptor->fd, (char *)buffer + done,
                                  MIN(size - done, LONGEST_READ_BYTES), (off_t)(offset + done));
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
