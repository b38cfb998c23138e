/* Implements h5chold.h. */
#include "h5chold.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "client/src/api/connect.h"
#include "client/src/api/open.h"
#include "client/src/file/held_sources.h"
#include "client/src/file/open_files.h"
#include "client/src/file/source.h"
#include "client/src/file/watch.h"
#include "proto/model/pinned_name.h"

/* libhdf5's own values, which every release has. */
#define DEFAULT_ID 0
#define ACCESS_TRUNCATE 2U

static int try_in_memory(void *library, bool *locks)
{
    int64_t (*create)(const char *, unsigned, int64_t, int64_t) = dlsym(library, "H5Fcreate");
    int (*close_file)(int64_t) = dlsym(library, "H5Fclose");
    int scratch = create && close_file ? memfd_create("h5cached", MFD_CLOEXEC) : -1;
    struct loan_outcome outcome = {0};
    if (scratch >= 0) {
        loan_begin(NULL, scratch, NULL);
        int64_t file = create("/dev/null/h5cached", ACCESS_TRUNCATE, DEFAULT_ID, DEFAULT_ID);
        bool is_made = file >= 0 && close_file(file) >= 0;
        outcome = loan_end();
        outcome.was_taken &= is_made;
        close(scratch);
    }
    *locks = outcome.was_locked;
    return outcome.was_taken ? H5C_OK
                             : FAIL(H5C_ERR_UNSUPPORTED, "libhdf5 opens files in an unusual way");
}

int tools_watch(void *library, held_file_notice *notice, bool *locks)
{
    PUBLIC_CALL;
    const void *function = dlsym(library, "H5Fcreate");
    int rc = watch_forks();
    if (rc == H5C_OK &&
        !(function && watch_libhdf5(function, (struct watcher){clients_hang_up_idle, notice})))
        rc = FAIL(H5C_ERR_UNSUPPORTED, "the program's libhdf5 cannot be watched");
    return call_result(rc || !locks ? rc : try_in_memory(library, locks), NULL, NULL);
}

int tools_hold(h5c_client *client, const char *path, unsigned flags, h5c_file **file,
               bool *is_in_doubt)
{
    PUBLIC_CALL;
    int rc = pinned_name_path(path)
                 ? open_files_hold_named(path, file)
                 : source_hold(client, path, flags & HOLD_LOCK, file, is_in_doubt);
    if (rc == H5C_OK && flags & HOLD_CHECK && (rc = pin_check_is_hdf5(client, *file))) {
        open_files_release(*file, true);
        *file = NULL;
    }
    return call_result(rc, path, NULL);
}

void tools_release(h5c_file *file, bool keeps_locks)
{
    DEFER_CANCELLATION;
    if (file)
        open_files_release(file, keeps_locks);
}

const char *tools_present_path(const h5c_file *file)
{
    return pin_path(file, &file->stamp);
}

/*
 * A touch cannot be told from a write, so libhdf5 may read on after either, as it would have, and
 * after an append to an unlocked file. Any other change of size means that the file was made anew.
 */
static bool may_be_same_content(const h5c_file *file)
{
    struct file_status now;
    const struct descriptor *descriptor = file->descriptor;
    if (stat_fd(descriptor->fd, pin_freshness(file), &now) ||
        now.stamp.inode != descriptor->inode || now.stamp.device != descriptor->device)
        return false;
    return now.stamp.size == file->stamp.size ||
           (now.stamp.size > file->stamp.size && !descriptor->is_locked);
}

int tools_lend(h5c_file *file, const char *only)
{
    if (!file) {
        loan_end();
        return H5C_OK;
    }
    PUBLIC_CALL;
    if (!may_be_same_content(file))
        return call_result(FAIL_REWRITTEN(), file->name, NULL);
    loan_begin(file, file->descriptor->fd, only);
    return H5C_OK;
}

h5c_file *tools_take_source(h5c_file *file, uint64_t dataset_address, uint64_t *mapping_index,
                            char path[PATH_MAX])
{
    struct held_source *source = held_source_take(file, dataset_address);
    if (!source)
        return NULL;
    h5c_file *pin = source->pin;
    *mapping_index = source->key.index;
    snprintf(path, PATH_MAX, "%s", source->path);
    free(source);
    return pin;
}

struct watched_open tools_watched_open(int fd, h5c_client *client, const char *path)
{
    struct watched_open open = open_files_at(fd);
    if (client && open.serial && !open.pin) {
        PUBLIC_CALL;
        open.pin = source_adopt(client, fd, path, open.is_locked);
    }
    return open;
}
