/* Sources that come from a pin, and not from a path. */
#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>

#include "client/src/file/open_files.h"
#include "client/src/file/source.h"

static int take_lock(struct descriptor *descriptor)
{
    descriptor->is_locked = flock(descriptor->fd, LOCK_SH | LOCK_NB) == 0;
    if (descriptor->is_locked || errno == ENOSYS)
        return H5C_OK;
    return errno == EWOULDBLOCK ? FAIL(H5C_ERR_BUSY, "a writer has the file open")
                                : fail_errno(errno, "cannot lock");
}

static struct file *remembered(h5c_client *client, const struct h5c_file *pin)
{
    return (struct file *)cache_find(&client->files, bytes_of_text(pin->path));
}

void source_leave_file(struct source *source)
{
    struct file *file = source->file;
    bool is_reusable = source->pin && file &&
                       (file->state == FILE_NEW ? file->fingerprint && !source->within_tick
                                                : file_is_settled(file) && !source->belongs_to_pin);
    if (is_reusable)
        pin_keep_file(source->pin, &file->node);
    else
        node_unref((struct node *)file);
}

static int identify_and_publish(h5c_client *client, struct h5c_file *pin)
{
    struct source source = {
        .client = client, .descriptor = pin->descriptor, .file = remembered(client, pin)};
    struct file_status status;
    /* An invented mount id is valid only for the descriptor that it was invented for. */
    bool is_known = source.file && !(source.file->stamp.mount & INVENTED_MOUNT);
    int rc = is_known ? source_stat(&source, freshness_after_open(source.file->traits), &status)
                      : H5C_OK;
    if (is_known && (rc || !file_matches(source.file, &status))) {
        file_forget(source.file);
        is_known = false;
    }
    if (!is_known) {
        node_unref((struct node *)source.file);
        source.file = NULL;
        rc = source_identify(&source, pin->path, &status);
    }
    if (rc == H5C_OK && source.file) {
        status.stamp = source.file->stamp;
        pin->is_hdf5 = file_is_settled(source.file) && source.file->is_hdf5;
        pin->has_details = file_is_settled(source.file) && source.file->has_details;
        pin->descriptor->is_remote = !filesystem_is_local(source.file->traits);
        rc = pin_publish(pin, &status, source.file->traits);
    }
    source.pin = pin;
    source_leave_file(&source);
    return rc;
}

/* Takes over the descriptor, even if it fails. */
static int pin_descriptor(h5c_client *client, const char *path, struct descriptor *descriptor,
                          bool locks, struct h5c_file **pin)
{
    if (!(*pin = pin_new(path, descriptor))) {
        descriptor_release(descriptor);
        return FAIL_NO_MEMORY();
    }
    int rc = locks ? take_lock(descriptor) : H5C_OK;
    (*pin)->has_shared_lock = descriptor->is_locked;
    if (rc || (rc = identify_and_publish(client, *pin))) {
        pin_give_up(*pin);
        *pin = NULL;
    }
    return rc;
}

int source_pin(h5c_client *client, const char *path, bool locks, struct h5c_file **pin)
{
    struct descriptor *descriptor;
    /* A daemon may share a lock keeper's open file, and would then keep our flock alive. */
    int rc = (locks ? descriptor_open_anew : descriptor_open)(client, path, &descriptor);
    return rc ? rc : pin_descriptor(client, path, descriptor, locks, pin);
}

int source_hold(h5c_client *client, const char *path, bool locks, struct h5c_file **pin,
                bool *is_in_doubt)
{
    struct descriptor *descriptor;
    bool is_link = false;
    *pin = NULL;
    int rc = descriptor_open_untagged(client, path, locks, &descriptor, &is_link);
    if (rc || (rc = pin_descriptor(client, path, descriptor, locks, pin)))
        return rc;
    (*pin)->is_held = true;
    if (*(*pin)->path == '/' && (!is_link || ((*pin)->link_target = realpath(path, NULL))))
        return open_files_hold(pin, is_in_doubt);
    pin_give_up(*pin);
    *pin = NULL;
    return FAIL(H5C_ERR_UNSUPPORTED, "the file has no absolute path");
}

struct h5c_file *source_adopt(h5c_client *client, int fd, const char *path, bool is_locked)
{
    struct descriptor *descriptor = descriptor_adopt(fd);
    struct h5c_file *pin = descriptor ? pin_new(path, descriptor) : NULL;
    if (!pin) {
        free(descriptor);
        return NULL;
    }
    descriptor->is_locked = is_locked;
    pin->is_held = true;
    if (identify_and_publish(client, pin) == H5C_OK && open_files_adopt(pin))
        return pin;
    descriptor->fd = -1; /* libhdf5 still owns the fd */
    pin_close(pin);
    return NULL;
}

/* Finds the pinned version's file, shared with its path if that has the same version; or NULL. */
static struct file *find_known_file(struct source *source, const struct pin_use *use)
{
    struct file *kept = (struct file *)use->file;
    bool is_kept = kept && stamp_equal(&kept->stamp, &use->stamp);
    if (is_kept && file_is_settled(kept) && cache_has_under(&source->client->files, &kept->node))
        return kept;
    struct file *file = remembered(source->client, use->pin);
    if (!is_kept || kept->state != FILE_NEW || (file && stamp_equal(&file->stamp, &use->stamp))) {
        node_unref(use->file);
        kept = NULL;
    }
    if (file && stamp_equal(&file->stamp, &use->stamp))
        return file;
    source->belongs_to_pin = file || use->has_moved || use->stamp.mount & INVENTED_MOUNT;
    node_unref((struct node *)file);
    file = kept ? kept : (struct file *)cache_find(&use->pin->node, bytes_of_text(use->pin->path));
    if (!file || stamp_equal(&file->stamp, &use->stamp))
        return file;
    file_forget(file);
    node_unref(&file->node);
    return NULL;
}

int source_open_pinned(struct source *source)
{
    struct h5c_file *pin = pin_find(source->name);
    int rc = source_open_from(source, pin);
    node_unref((struct node *)pin);
    return rc;
}

int source_open_from(struct source *source, struct h5c_file *pin)
{
    struct pin_use use;
    int rc = pin_use(pin, &use);
    if (rc)
        return rc;
    source->pin = use.pin;
    source->descriptor = use.descriptor;
    struct file_status status;
    bool is_known = (source->file = find_known_file(source, &use));
    if (!is_known && (rc = source_identify(source, use.pin->path, &status)) == H5C_OK &&
        (is_known = status_matches(&status, &use.stamp)))
        source->file->stamp = use.stamp;
    if (is_known) {
        if (pin->has_shared_lock)
            source->file->was_locked = true;
        return H5C_OK;
    }
    bool has_changed = !pin_shows(use.pin, use.descriptor, &use.stamp);
    source_close(source);
    return has_changed || rc == H5C_OK ? FAIL(H5C_ERR_CHANGED, "the file has changed") : rc;
}

int source_need_descriptor_to_lend(struct source *source)
{
    int rc = source_need_descriptor(source);
    /*
     * A flock belongs to the open file, and lasts for as long as a daemon keeps a copy. So open the
     * file again, except on a file server, where that would take a round trip.
     */
    if (rc || !source->descriptor->is_locked || source->descriptor->is_remote || source->unlocked)
        return rc;
    const struct stamp *stamp = &source->file->stamp;
    struct source other = {.client = source->client};
    struct file_status status;
    rc = descriptor_open_briefly(source->client, pin_path(source->pin, stamp), &other.descriptor);
    /* If the file cannot be opened again, send the locked descriptor, or hand a held file over. */
    if (rc && rc != H5C_ERR_INTERRUPTED && !source_is_held(source))
        return H5C_OK;
    if (rc == H5C_OK && (rc = source_stat(&other, STAT_CACHED, &status)) == H5C_OK &&
        !is_inode_of(&status, stamp))
        rc = FAIL(H5C_ERR_CHANGED, "the file has changed");
    struct descriptor *none = NULL;
    if (rc || !atomic_compare_exchange_strong(&source->unlocked, &none, other.descriptor))
        descriptor_release(other.descriptor);
    return rc;
}
