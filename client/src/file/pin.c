#include "client/src/file/pin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "client/src/base/lock.h"
#include "client/src/base/pinned_name.h"

static struct node all_pins;
static struct cache_pool pool = {.by_age = TAILQ_HEAD_INITIALIZER(pool.by_age), .budget = SIZE_MAX};

/* printf would take a tenth of a warm open's time. */
static char *put_number(char *text, uint64_t number)
{
    char digits[sizeof "18446744073709551615"], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return mempcpy(text, first, (size_t)(digits + sizeof digits - first));
}

int pin_new(const char *path, struct descriptor *descriptor, struct h5c_file **result)
{
    static _Atomic uint64_t n_made;
    char folder[PATH_MAX];
    if (*path == '/' || !getcwd(folder, sizeof folder))
        *folder = '\0';
    size_t size = sizeof PINNED_PREFIX "18446744073709551615:/" + strlen(folder) + 2 * strlen(path);
    struct h5c_file *pin = *result = malloc(sizeof *pin + size + 1);
    if (!pin) {
        descriptor_release(descriptor);
        return FAIL_NO_MEMORY();
    }
    *pin = (struct h5c_file){.descriptor = descriptor};
    node_init(&pin->node, 0, node_free);
    char *end = put_number(stpcpy(pin->name, PINNED_PREFIX), ++n_made);
    pin->path = end = stpcpy(stpcpy(end, ":"), path) + 1;
    stpcpy(stpcpy(stpcpy(end, folder), *folder && folder[1] ? "/" : ""), path);
    *put_number(stpcpy(pin->descriptor_path, "/proc/self/fd/"), (uint64_t)descriptor->fd) = '\0';
    return H5C_OK;
}

static uint64_t standing_of(const struct file_status *status)
{
    const uint32_t parts[] = {status->mode, status->n_links, status->owner, status->group};
    return hash_bytes(parts, sizeof parts);
}

int pin_publish(struct h5c_file *pin, const struct file_status *status, unsigned traits)
{
    pin->stamp = status->stamp;
    pin->standing = standing_of(status);
    pin->traits = traits;
    cache_add(&pool, &all_pins, &pin->node, bytes_of_text(pin->name));
    return pin->node.key.parent ? H5C_OK : FAIL_NO_MEMORY();
}

void pin_close(struct h5c_file *pin)
{
    library_lock();
    struct descriptor *descriptor = pin->descriptor;
    struct node *file = pin->file;
    pin->descriptor = NULL;
    pin->file = NULL;
    library_unlock();
    node_unref(file);
    descriptor_release(descriptor);
    cache_remove(&pin->node);
    node_unref(&pin->node);
}

struct h5c_file *pin_find(const char *name)
{
    return (struct h5c_file *)cache_find(&all_pins, bytes_of_text(name));
}

int pin_use(struct h5c_file *pin, struct pin_use *use)
{
    library_lock();
    bool is_open = pin && pin->descriptor, is_usable = is_open && !pin->is_rewritten;
    if (is_usable) {
        *use = (struct pin_use){pin, pin->descriptor, pin->stamp, pin->has_moved, pin->file};
        pin->file = NULL;
        pin->descriptor->users++;
        pin->node.references++;
    }
    library_unlock();
    return is_usable ? H5C_OK
           : is_open ? FAIL(H5C_ERR_REWRITTEN, "the file has been changed since it was opened")
                     : FAIL(H5C_ERR_INVALID, "the file has been closed");
}

void pin_keep_file(struct h5c_file *pin, struct node *file)
{
    library_lock();
    struct node *spare = pin->descriptor ? pin->file : file;
    pin->file = pin->descriptor ? file : NULL;
    library_unlock();
    node_unref(spare);
}

static bool is_at_its_path(const struct h5c_file *pin, const struct stamp *stamp)
{
    struct file_status status;
    return stat_path(pin->path, STAT_FRESH, &status) == 0 && status.stamp.inode == stamp->inode &&
           status.stamp.device == stamp->device;
}

const char *pin_path(const struct h5c_file *pin, const struct stamp *stamp)
{
    return is_at_its_path(pin, stamp) ? pin->path : pin->descriptor_path;
}

/* 0 for as long as its path leads to it. */
static uint64_t whereabouts_of(const struct h5c_file *pin, const struct stamp *stamp)
{
    if (is_at_its_path(pin, stamp))
        return 0;
    char target[PATH_MAX];
    ssize_t size = readlink(pin->descriptor_path, target, sizeof target);
    return hash_bytes(target, (size_t)MAX(size, 0)) | 1;
}

bool pin_shows(struct h5c_file *pin, const struct descriptor *descriptor, const struct stamp *stamp)
{
    struct file_status status = {0};
    int error = -stat_fd(descriptor->fd, exact_freshness(pin->traits), &status);
    if (!error && status_matches(&status, stamp))
        return true;
    if (error && error != ESTALE && error != EBADF)
        return false;
    struct stamp now = stamp_like(&status, stamp);
    uint64_t standing = standing_of(&status), whereabouts = whereabouts_of(pin, stamp);
    library_lock();
    /* Another thread may have been here first. */
    if (stamp_equal(&pin->stamp, stamp)) {
        pin->is_rewritten |= !stamp_same_file(&now, stamp) || now.size != stamp->size ||
                             now.mtime != stamp->mtime ||
                             (standing == pin->standing && whereabouts == pin->whereabouts);
        pin->has_moved = true;
        pin->stamp = now;
        pin->standing = standing;
        pin->whereabouts = whereabouts;
    }
    library_unlock();
    return false;
}
