#include "server/worker/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "server/worker/dataset.h"
#include "server/worker/failure.h"
#include "server/worker/metadata_cache.h"
#include "server/worker/writers.h"

static hid_t file_access;
static struct table kept;

bool files_init(void)
{
    writers_init();
    file_access = H5Pcreate(H5P_FILE_ACCESS);
    return driver_install(file_access) && metadata_cache_install(file_access) &&
           datasets_init(file_access) && H5Pset_sieve_buf_size(file_access, 0) >= 0 &&
           accept_padded_numbers(file_access) >= 0;
}

static int fail_as_changed(void)
{
    return fail(H5C_ERR_CHANGED, "it changed while it was being read");
}

static int current_stamp(const struct file *file, struct stamp *stamp)
{
    struct file_status status;
    int rc = stat_fd(file->source.fd, STAT_FRESH, &status);
    if (rc)
        return fail(rc == -ESTALE ? H5C_ERR_CHANGED : H5C_ERR_IO, "%s", strerror(-rc));
    *stamp = status.stamp;
    return S_ISREG(status.mode) && stamp_same_file(stamp, &file->stamp) ? H5C_OK
                                                                        : fail_as_changed();
}

static int check_version(const struct file *file, const struct stamp *now)
{
    bool same = file->source.swmr ? now->size >= file->stamp.size : stamp_equal(now, &file->stamp);
    return same ? H5C_OK : fail_as_changed();
}

int file_check_unchanged(const struct file *file)
{
    struct stamp now = {0};
    int rc = current_stamp(file, &now);
    return rc ? rc : check_version(file, &now);
}

/* A file that seems to be bad may only be half written. */
static int explain_refusal(const struct file *file, int status)
{
    int rc = writers_check_lock(file->source.fd, &file->stamp);
    if (!rc)
        rc = file_check_unchanged(file);
    return rc ? rc : status;
}

static int inspect(struct file *file)
{
    /* The clock comes first: a file that settles later may have changed unseen until then. */
    int64_t time = clock_ns(CLOCK_REALTIME);
    await_running_write(file->source.fd);
    struct stamp now = {0};
    int rc = current_stamp(file, &now);
    if (rc)
        return rc;
    file->source.size = now.size;
    struct superblock superblock;
    rc = superblock_probe(&file->source, &superblock);
    if (rc)
        return explain_refusal(file, rc);
    file->user_block_bytes = superblock.offset;
    file->source.swmr = superblock.swmr;
    file->live = superblock.swmr || stamp_is_live(&now, time);

    /* Writers come before the stamp, which a busy one never leaves alone for long enough. */
    rc = writers_check_mark(&superblock, file->source.fd, &now, file->live);
    return rc ? rc : check_version(file, &now);
}

int file_open(int *fd, const struct stamp *stamp, uint64_t *n_opens, struct file **opened)
{
    struct file *file = malloc(sizeof *file);
    if (!file)
        return fail_for_memory();
    *file = (struct file){.id = H5I_INVALID_HID, .stamp = *stamp, .source.fd = *fd};
    *fd = -1;
    int rc = inspect(file);
    if (!rc) {
        ++*n_opens;
        file->id = driver_open(&file->source, file_access);
        if (file->id < 0)
            rc = explain_refusal(file, fail_in_library());
    }
    if (rc)
        file_close(file);
    else
        *opened = file;
    return rc;
}

void file_close(struct file *file)
{
    if (!file)
        return;
    if (file->handle != NO_HANDLE)
        table_remove(&kept, &file->entry);
    datasets_close_in(file);
    metadata_cache_forget(file);
    if (file->id >= 0)
        H5Fclose(file->id);
    fd_close(&file->source.fd);
    free(file);
}

bool file_keep(struct file *file, uint64_t handle)
{
    file->handle = handle;
    if (!table_add(&kept, &file->entry, &file->handle, sizeof file->handle))
        file->handle = NO_HANDLE;
    return file->handle != NO_HANDLE;
}

struct file *file_find(uint64_t handle)
{
    struct table_entry *entry = table_find(&kept, &handle, sizeof handle);
    return entry ? CONTAINER_OF(entry, struct file, entry) : NULL;
}

static bool is_outdated(const struct file *file)
{
    struct file_status status;
    return stat_fd(file->source.fd, STAT_CACHED, &status) || status.deleted ||
           !stamp_equal(&status.stamp, &file->stamp);
}

void files_sweep(struct writer *closed)
{
    for (struct table_entry *entry = kept.first, *next; entry; entry = next) {
        next = table_next(entry);
        struct file *file = CONTAINER_OF(entry, struct file, entry);
        if (is_outdated(file) && writer_reserve(closed, sizeof file->handle)) {
            writer_append(closed, &file->handle, sizeof file->handle);
            file_close(file);
        }
    }
}
