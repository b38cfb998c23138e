/* Files that are held in libhdf5's stead. */
#include "h5chold.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "client/src/api/connect.h"
#include "client/src/api/open.h"
#include "client/src/base/pinned_name.h"
#include "client/src/file/held_sources.h"
#include "client/src/file/open_files.h"
#include "client/src/file/source.h"
#include "client/src/file/watch.h"

/* libhdf5's own values, which every release has. */
#define DEFAULT_ID 0
#define ACCESS_TRUNCATE 2U

int tools_watch(void *library, held_file_notice *notice)
{
    PUBLIC_CALL;
    const void *function = dlsym(library, "H5Fcreate");
    int rc = watch_forks();
    if (rc == H5C_OK &&
        !(function && watch_libhdf5(function, (struct watcher){clients_hang_up_idle, notice})))
        rc = FAIL(H5C_ERR_UNSUPPORTED, "the program's libhdf5 cannot be watched");
    return call_result(rc, NULL, NULL);
}

int tools_try_watched(void *library, bool *locks)
{
    PUBLIC_CALL;
    int64_t (*create)(const char *, unsigned, int64_t, int64_t) = dlsym(library, "H5Fcreate");
    int (*close_file)(int64_t) = dlsym(library, "H5Fclose");
    int scratch = create && close_file ? memfd_create("h5cached", MFD_CLOEXEC) : -1;
    struct loan_outcome outcome = {0};
    if (scratch >= 0) {
        loan_begin_scratch(scratch);
        int64_t file = create("/dev/null/h5cached", ACCESS_TRUNCATE, DEFAULT_ID, DEFAULT_ID);
        bool is_made = file >= 0 && close_file(file) >= 0;
        outcome = loan_end();
        outcome.was_taken &= is_made;
        close(scratch);
    }
    *locks = outcome.was_locked;
    int rc = outcome.was_taken ? H5C_OK
                               : FAIL(H5C_ERR_UNSUPPORTED, "libhdf5 opens files in an unusual way");
    return call_result(rc, NULL, NULL);
}

int tools_hold(h5c_client *client, const char *path, bool locks, h5c_file **file, bool *is_in_doubt)
{
    PUBLIC_CALL;
    int rc = pinned_name_path(path) ? open_files_hold_named(path, file)
                                    : source_hold(client, path, locks, file, is_in_doubt);
    return call_result(rc, path, NULL);
}

bool tools_is_pinned(const char *name)
{
    return pinned_name_path(name);
}

int tools_check_held(h5c_client *client, h5c_file *file)
{
    PUBLIC_CALL;
    return call_result(pin_check_is_hdf5(client, file), file->name, NULL);
}

void tools_release(h5c_file *file)
{
    DEFER_CANCELLATION;
    if (file)
        open_files_release(file);
}

void tools_give_up(h5c_file *file)
{
    DEFER_CANCELLATION;
    if (file)
        open_files_give_up(file);
}

bool tools_is_held_alone(const h5c_file *file)
{
    return open_files_is_alone(file);
}

bool tools_is_busy_alone(const h5c_file *file)
{
    return pin_is_in_use(file) && open_files_is_alone(file);
}

const char *tools_held_path(const h5c_file *file)
{
    return file->path;
}

const char *tools_present_path(const h5c_file *file)
{
    return pin_path(file, &file->stamp);
}

/*
 * A touch cannot be told from a write, so libhdf5 reads on after either, as it would have. So it
 * does beside a writer that appends. But it would take a file that was made anew for the old one.
 */
static bool may_be_same_content(const h5c_file *file)
{
    struct file_status now;
    const struct descriptor *descriptor = file->descriptor;
    if (stat_fd(descriptor->fd, exact_freshness(file->traits), &now) ||
        now.stamp.inode != descriptor->inode || now.stamp.device != descriptor->device)
        return false;
    return now.stamp.size == file->stamp.size ||
           (now.stamp.size > file->stamp.size && !descriptor->is_locked);
}

int tools_begin_loan(h5c_file *file, const char *only)
{
    PUBLIC_CALL;
    if (!may_be_same_content(file))
        return call_result(FAIL_REWRITTEN(), file->name, NULL);
    loan_begin(file, only);
    return H5C_OK;
}

void tools_end_loan(void)
{
    loan_end();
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

struct watched_open tools_watched_open(int fd)
{
    struct libhdf5_open open = open_files_at(fd);
    return (struct watched_open){open.serial, open.stamp.size};
}

h5c_file *tools_pin_watched(h5c_client *client, int fd, const char *path)
{
    PUBLIC_CALL;
    struct libhdf5_open open = open_files_at(fd);
    return open.pin || !open.serial ? open.pin : source_adopt(client, fd, path, &open.stamp);
}
