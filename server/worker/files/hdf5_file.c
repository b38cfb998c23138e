#include "server/worker/files/hdf5_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/rpc/question.h"
#include "server/worker/files/dataset.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/files/name_index.h"
#include "server/worker/files/writers.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/memory_limit.h"

/* The name of the driver that wrote a file follows its superblock within this many bytes. */
#define DRIVER_NAME_REACH 256
/* A server sends a whole file of this size faster than its scattered metadata. */
#define SMALL_FILE_BYTES MIB
#define MOST_IDLE 4

static hid_t access_lists[SPLIT_FILES + 1];
static struct hdf5_file *idle[MOST_IDLE]; /* live files, the most recently used first */
static size_t n_idle;

bool hdf5_files_init(void)
{
    writers_init();
    hid_t access = access_lists[SINGLE_FILE] = H5Pcreate(H5P_FILE_ACCESS);
    return driver_install(access) && metadata_cache_install(access) && datasets_init(access) &&
           H5Pset_sieve_buf_size(access, 0) >= 0 && accept_padded_numbers(access) >= 0 &&
           (access_lists[FAMILY_FILES] = driver_multi_file(access, FAMILY_FILES)) >= 0 &&
           (access_lists[SPLIT_FILES] = driver_multi_file(access, SPLIT_FILES)) >= 0;
}

static int failure_as_changed(void)
{
    return failure(H5C_ERR_CHANGED, "it changed while it was being read");
}

static int current_stamp(const struct hdf5_file *file, enum stat_freshness freshness,
                         struct stamp *stamp)
{
    struct file_status status;
    int rc = stat_fd(file->disk.fd, freshness, &status);
    if (rc)
        return failure_for_errno(-rc);
    *stamp = stamp_like(&status, &file->stamp);
    return S_ISREG(status.mode) && stamp_same_file(stamp, &file->stamp) ? H5C_OK
                                                                        : failure_as_changed();
}

static int check_version(const struct hdf5_file *file, const struct stamp *now)
{
    bool same = file->disk.swmr ? now->size >= file->stamp.size : stamp_equal(now, &file->stamp);
    return same ? H5C_OK : failure_as_changed();
}

int hdf5_file_verify(const struct hdf5_file *file)
{
    /*
     * Answers about a settled file are kept under its stamp, which whoever uses them checks
     * afterwards. So there a file server need not be asked twice.
     */
    struct stamp now = {0};
    int rc = current_stamp(file, file->disk.is_cacheable ? STAT_CACHED : STAT_FRESH, &now);
    /* Once its SWMR writer has left, another may have done anything to the file. */
    struct superblock superblock;
    if (!rc && file->disk.swmr && (superblock_probe(&file->disk, &superblock) || !superblock.swmr))
        rc = failure_as_changed();
    return rc ? rc : check_version(file, &now);
}

/* A file that seems damaged may only be half written, so report a writer or a change first. */
static int explain_refusal(const struct hdf5_file *file, struct expected_stamp expected, int status)
{
    expected.age = 0;
    int rc = writers_check(&(struct superblock){0}, file->disk.fd, &expected);
    if (!rc)
        rc = hdf5_file_verify(file);
    return rc ? rc : status;
}

static int inspect(struct hdf5_file *file, struct expected_stamp expected, bool was_seen)
{
    /* Judge the age before the stat: until a file settles, a change may not move its stamp. */
    file->live = stamp_trust(&expected.stamp, expected.traits, expected.age) != TRUST_SETTLED;
    /* A server stamps each piece of a write, so the reader's own check will show one. */
    bool spares_server = !file->live && expected.traits & FS_REMOTE;
    if (!spares_server)
        await_running_write(file->disk.fd);
    struct stamp now = expected.stamp;
    int rc = was_seen && !file->live
                 ? H5C_OK
                 : current_stamp(file, spares_server ? STAT_CACHED : STAT_FRESH, &now);
    if (rc)
        return rc;
    if (!filesystem_is_local(expected.traits) && now.size <= SMALL_FILE_BYTES)
        posix_fadvise(file->disk.fd, 0, 0, POSIX_FADV_WILLNEED);
    file->disk.size = now.size;
    bool may_be_cached = !file->live && file->multi_file == SINGLE_FILE;
    /* An overlay passes fdatasync, but not sync_file_range, on to the file that has the pages. */
    if (may_be_cached && expected.traits & FS_OVERLAY)
        fdatasync(file->disk.fd);
    disk_file_set_cacheable(&file->disk, may_be_cached);
    struct superblock superblock;
    rc = superblock_probe(&file->disk, &superblock);
    if (rc)
        return explain_refusal(file, expected, rc);
    if (superblock.swmr && was_seen && (rc = current_stamp(file, STAT_FRESH, &now)))
        return rc;
    file->disk.size = now.size; /* under SWMR, it may have grown since it was seen */
    file->user_block_bytes = superblock.offset;
    file->disk.swmr = superblock.swmr;
    file->stamp_had_settled = !file->live && stamp_equal(&now, &expected.stamp);
    file->live |= superblock.swmr || file->multi_file != SINGLE_FILE;
    if (file->live)
        disk_file_set_cacheable(&file->disk, false);
    file->disk.is_logged = file->live && file->multi_file == SINGLE_FILE;

    /* Check for writers first: a busy writer moves the stamp, and the reader would only retry. */
    if (!stamp_equal(&now, &expected.stamp))
        expected.age = 0;
    rc = writers_check(&superblock, file->disk.fd, &expected);
    return rc ? rc : check_version(file, &now);
}

static int take_others(struct hdf5_file *file, int *fds, size_t n)
{
    file->others = n > 0 ? memory_require(calloc(n, sizeof *file->others)) : NULL;
    for (size_t i = 0; i < n; i++) {
        struct file_status status;
        await_running_write(fds[i]);
        int rc = stat_fd(fds[i], STAT_FRESH, &status);
        if (rc)
            return failure_for_errno(-rc);
        file->others[file->n_others++] =
            (struct disk_file){.fd = fds[i], .size = status.stamp.size};
        fds[i] = -1;
    }
    return H5C_OK;
}

/* Opened alone, the first part of a multi-file looks truncated, or wants "another driver". */
static int explain_failed_open(const struct hdf5_file *file)
{
    int rc = failure_in_hdf5();
    if (rc != H5C_ERR_CORRUPT || file->multi_file != SINGLE_FILE)
        return rc;
    char head[DRIVER_NAME_REACH] = "";
    disk_file_read(&file->disk, head, sizeof head, file->user_block_bytes);
    if (memmem(head, sizeof head, "NCSAfami", strlen("NCSAfami")))
        return failure(H5C_ERR_UNSUPPORTED, "it is one member of a family; name them all, with %%d "
                                            "for the number, as in name-%%d.h5");
    if (memmem(head, sizeof head, "NCSAmult", strlen("NCSAmult")))
        return failure(H5C_ERR_UNSUPPORTED,
                       "it is the metadata half of a split file; give the base "
                       "name, without -m.h5 or .meta");
    return rc;
}

static struct hdf5_file *take_idle(size_t i)
{
    struct hdf5_file *file = idle[i];
    for (n_idle--; i < n_idle; i++)
        idle[i] = idle[i + 1];
    return file;
}

/* A live file with a settled stamp has a SWMR writer, whose every write moves the stamp. */
static bool has_stood_still(const struct hdf5_file *old, const struct hdf5_file *now)
{
    return old->stamp_had_settled && now->stamp_had_settled &&
           stamp_equal(&old->stamp, &now->stamp);
}

static bool is_as_good_as(const struct hdf5_file *old, const struct hdf5_file *now)
{
    bool may_be =
        now->disk.is_logged && old->disk.swmr == now->disk.swmr &&
        old->user_block_bytes == now->user_block_bytes &&
        (now->disk.swmr ? now->disk.size >= old->disk.size : stamp_equal(&old->stamp, &now->stamp));
    return may_be && (has_stood_still(old, now) || read_log_holds(&old->disk.log, now->disk.fd));
}

/*
 * Takes an idle file that is as good as a new open of `now`, and closes those that are out of date.
 * A long read log is worth checking only if the file's name index would spare a listing its work.
 */
static struct hdf5_file *find_reusable(const struct hdf5_file *now, bool is_for_listing)
{
    for (int pass = is_for_listing ? 0 : 1; pass < 2; pass++) {
        for (size_t i = 0; i < n_idle;) {
            const struct hdf5_file *old = idle[i];
            bool is_candidate = pass == 0 ? name_index_exists_in(old)
                                          : read_log_is_short(&old->disk.log) ||
                                                has_stood_still(old, now) || !now->live;
            if (!is_candidate || !stamp_same_file(&old->stamp, &now->stamp))
                i++;
            else if (is_as_good_as(old, now))
                return take_idle(i);
            else
                hdf5_file_close(take_idle(i));
        }
    }
    return NULL;
}

static void take_over(struct hdf5_file *old, struct hdf5_file *now)
{
    old->stamp = now->stamp;
    old->stamp_had_settled = now->stamp_had_settled;
    old->disk.size = now->disk.size;
    old->disk.fd = now->disk.fd;
    now->disk.fd = -1;
    hdf5_file_close(now);
}

int hdf5_file_open(int *fds, size_t n_fds, const struct ask *ask, bool was_seen, uint64_t *n_opens,
                   struct hdf5_file **opened)
{
    struct hdf5_file *file = memory_require(malloc(sizeof *file));
    *file = (struct hdf5_file){.id = H5I_INVALID_HID,
                               .stamp = ask->expected.stamp,
                               .fingerprint = ask->expected.fingerprint,
                               .traits = ask->expected.traits,
                               .disk.fd = fds[0],
                               .multi_file = ask->multi_file};
    fds[0] = -1;
    int rc = inspect(file, ask->expected, was_seen);
    bool is_for_listing = ask->n_questions > 0 && question_is(ask->questions[0], QUESTION_LIST);
    struct hdf5_file *reusable = rc ? NULL : find_reusable(file, is_for_listing);
    if (reusable) {
        take_over(reusable, file);
        *opened = reusable;
        return H5C_OK;
    }
    if (!rc)
        rc = take_others(file, fds + 1, n_fds - 1);
    if (!rc) {
        ++*n_opens;
        file->id = driver_open(&file->disk, file->others, file->n_others, file->multi_file,
                               access_lists[file->multi_file]);
        if (file->id < 0)
            rc = explain_refusal(file, ask->expected, explain_failed_open(file));
    }
    if (rc)
        hdf5_file_close(file);
    else
        *opened = file;
    return rc;
}

void hdf5_file_close(struct hdf5_file *file)
{
    if (!file)
        return;
    datasets_close_in(file);
    name_indexes_drop_in(file);
    likely_names_deinit(&file->likely);
    metadata_cache_forget(file);
    if (file->id >= 0)
        H5Fclose(file->id);
    disk_file_set_cacheable(&file->disk, false);
    fd_close(&file->disk.fd);
    for (size_t i = 0; i < file->n_others; i++)
        fd_close(&file->others[i].fd);
    read_log_deinit(&file->disk.log);
    buffer_deinit(&file->guesses.bytes);
    free(file->others);
    free(file->path);
    free(file);
}

static void leave_idle(struct hdf5_file *file)
{
    if (!file->disk.is_logged ||
        !(read_log_is_short(&file->disk.log) || name_index_exists_in(file))) {
        hdf5_file_close(file);
        return;
    }
    if (n_idle == MOST_IDLE)
        hdf5_file_close(take_idle(n_idle - 1));
    file->idle_since = monotonic_ns();
    for (size_t i = n_idle++; i > 0; i--)
        idle[i] = idle[i - 1];
    idle[0] = file;
}

void hdf5_file_begin_job(struct hdf5_file *file, int *fd)
{
    fd_close(&file->disk.fd);
    file->disk.fd = *fd;
    *fd = -1;
}

void hdf5_file_end_job(struct hdf5_file *file)
{
    fd_close(&file->disk.fd);
    leave_idle(file);
}

void hdf5_files_close_idle(int64_t least_time)
{
    while (n_idle > 0 && monotonic_ns() - idle[n_idle - 1]->idle_since >= least_time)
        hdf5_file_close(take_idle(n_idle - 1));
}
