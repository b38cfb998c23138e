#include "server/worker/files/kept_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "proto/util/foreach.h"
#include "server/worker/runtime/memory_limit.h"

#define INODE_KEY_BYTES offsetof(struct stamp, size) /* the device and the inode */
#define MOST_DROPPED 48
#define MOST_WAITING 512
#define SHARE_OF_DESCRIPTORS 4
#define LONGEST_WAIT SECOND /* since its descriptor prevents an unmount */
#define CHECK_INTERVAL (5 * MILLISECOND)
#define MOST_PER_CHECK 64

static struct table kept, kept_by_inode;
static struct hdf5_file *dropped[MOST_DROPPED];
static TAILQ_HEAD(waiting_files,
                  hdf5_file) waiting = TAILQ_HEAD_INITIALIZER(waiting); /* the latest first */
static struct hdf5_file *attended;
static size_t n_dropped, n_waiting, backlog;

static void stop_waiting(struct hdf5_file *file)
{
    if (!file->waits_since)
        return;
    TAILQ_REMOVE(&waiting, file, in_waiting);
    n_waiting--;
    backlog -= file->is_in_backlog;
    file->waits_since = 0;
}

static size_t most_waiting(void)
{
    static struct rlimit limit;
    if (!limit.rlim_cur)
        getrlimit(RLIMIT_NOFILE, &limit);
    return MIN(limit.rlim_cur / SHARE_OF_DESCRIPTORS, MOST_WAITING);
}

void kept_file_end_job(struct hdf5_file *file, bool waits)
{
    stop_waiting(file);
    if (!waits || n_waiting >= most_waiting()) {
        if (file != attended)
            fd_close(&file->disk.fd);
        return;
    }
    TAILQ_INSERT_HEAD(&waiting, file, in_waiting);
    n_waiting++;
    backlog += file->is_in_backlog = file->n_lone_asks > 1;
    file->waits_since = monotonic_ns();
}

struct hdf5_file *kept_files_next_waiting(void)
{
    return TAILQ_FIRST(&waiting);
}

size_t kept_files_backlog(void)
{
    return backlog;
}

void kept_files_attend(struct hdf5_file *file)
{
    if (attended && attended != file && !attended->waits_since)
        fd_close(&attended->disk.fd);
    attended = file;
}

const struct hdf5_file *kept_files_attended(void)
{
    return attended;
}

/* Each check takes another part of a long list, so that it costs at most 2% of the time. */
void kept_files_check_waiting(void)
{
    static int64_t checked_at;
    static size_t n_checks;
    int64_t now = n_waiting > 0 ? monotonic_ns() : 0;
    if (now - checked_at < CHECK_INTERVAL)
        return;
    checked_at = now;
    size_t n_parts = divide_up(n_waiting, MOST_PER_CHECK), place = n_checks++;
    FOREACH (file, &waiting, in_waiting)
        if (now - file->waits_since > LONGEST_WAIT ||
            (place++ % n_parts == 0 && fd_is_of_deleted_file(file->disk.fd)))
            kept_file_end_job(file, false);
}

bool kept_files_close_dropped(void)
{
    if (n_dropped == 0)
        return false;
    hdf5_file_close(dropped[--n_dropped]);
    return true;
}

void kept_file_drop(struct hdf5_file *file)
{
    if (!file)
        return;
    attended = attended == file ? NULL : attended;
    kept_file_end_job(file, false);
    table_remove(&kept, &file->entry);
    table_remove(&kept_by_inode, &file->by_inode);
    if (n_dropped == MOST_DROPPED)
        kept_files_close_dropped();
    dropped[n_dropped++] = file;
}

/*
 * A reader's path may mean nothing here, as when the reader is in a container. To spare a cold read
 * the stat, one file that is found at its path counts for later files in the same folder.
 */
static bool leads_to(const char *path, const struct hdf5_file *file)
{
    static uint64_t proven_folder;
    const char *slash = strrchr(path, '/');
    if (!slash)
        return false;
    uint64_t folder = hash_bytes(path, (size_t)(slash - path)) + file->stamp.device;
    struct file_status status;
    if (folder != proven_folder && stat_path(path, STAT_CACHED, &status) == 0 &&
        status_matches(&status, &file->stamp))
        proven_folder = folder;
    return folder == proven_folder;
}

void kept_file_add(struct hdf5_file *file, uint64_t handle, struct bytes path)
{
    /* Sweeps stat only a local file's path, since on a server that costs round trips. */
    file->path =
        path.size > 0 && file->traits & FS_OWN_CLOCK ? strndup(path.data, path.size) : NULL;
    if (file->path && !leads_to(file->path, file)) {
        free(file->path);
        file->path = NULL;
    }
    file->handle = handle;
    if (!table_add(&kept, &file->entry, &file->handle, sizeof file->handle) ||
        !table_add(&kept_by_inode, &file->by_inode, &file->stamp, INODE_KEY_BYTES))
        memory_give_up(0);
}

struct hdf5_file *kept_file_find_version(const struct expected_stamp *expected)
{
    struct table_entry *entry = table_find(&kept_by_inode, &expected->stamp, INODE_KEY_BYTES);
    struct hdf5_file *file = entry ? CONTAINER_OF(entry, struct hdf5_file, by_inode) : NULL;
    return file && stamp_equal(&file->stamp, &expected->stamp) &&
                   file->fingerprint == expected->fingerprint
               ? file
               : NULL;
}

struct hdf5_file *kept_file_find(uint64_t handle)
{
    struct table_entry *entry = table_find(&kept, &handle, sizeof handle);
    return entry ? CONTAINER_OF(entry, struct hdf5_file, entry) : NULL;
}

void kept_files_sweep(handle_vector *changed, handle_vector *deleted)
{
    for (struct table_entry *entry = kept.first, *next; entry; entry = next) {
        next = table_next(entry);
        struct hdf5_file *file = CONTAINER_OF(entry, struct hdf5_file, entry);
        struct file_status status = {0};
        int rc = file->path ? stat_path(file->path, STAT_CACHED, &status) : -EINVAL;
        if (rc && rc != -ENOENT && rc != -ENOTDIR)
            continue;
        struct stamp now = stamp_like(&status, &file->stamp);
        bool is_gone = rc || !stamp_same_file(&now, &file->stamp);
        handle_vector *closed = is_gone ? deleted : changed;
        if ((is_gone || !stamp_equal(&now, &file->stamp)) && vector_reserve(closed, 1)) {
            vector_push(closed, file->handle);
            kept_file_drop(file);
        }
    }
}
