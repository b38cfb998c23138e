#include "client/src/file/pin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>

#include "client/src/base/lock.h"
#include "proto/model/pinned_name.h"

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

static void destroy_pin(struct node *node)
{
    free(((struct h5c_file *)node)->link_target);
    free(node);
}

struct h5c_file *pin_new(const char *path, struct descriptor *descriptor)
{
    static _Atomic uint64_t n_made;
    char folder[PATH_MAX];
    if (*path == '/' || !getcwd(folder, sizeof folder))
        *folder = '\0';
    size_t size = sizeof PINNED_PREFIX "18446744073709551615:/" + strlen(folder) + 2 * strlen(path);
    struct h5c_file *pin = malloc(sizeof *pin + size + 1);
    if (!pin)
        return NULL;
    *pin = (struct h5c_file){.descriptor = descriptor};
    node_init(&pin->node, 0, destroy_pin);
    char *end = put_number(stpcpy(pin->name, PINNED_PREFIX), ++n_made);
    pin->path = end = stpcpy(stpcpy(end, ":"), path) + 1;
    stpcpy(stpcpy(stpcpy(end, folder), *folder && folder[1] ? "/" : ""), path);
    *put_number(stpcpy(pin->descriptor_path, "/proc/self/fd/"), (uint64_t)descriptor->fd) = '\0';
    return pin;
}

int pin_publish(struct h5c_file *pin, const struct file_status *status, unsigned traits)
{
    pin->stamp = status->stamp;
    pin->traits = traits;
    cache_add(&pool, &all_pins, &pin->node, bytes_of_text(pin->name));
    return pin->node.key.parent ? H5C_OK : FAIL_NO_MEMORY();
}

void pin_close(struct h5c_file *pin)
{
    library_lock();
    struct descriptor *descriptor = pin->descriptor;
    struct node *file = pin->file;
    bool is_in_use = descriptor->users > 1;
    pin->descriptor = NULL;
    pin->file = NULL;
    library_unlock();
    /* Unlock now, though a call keeps the descriptor: a writer truncates before it meets a lock. */
    if (is_in_use && descriptor->is_locked)
        flock(descriptor->fd, LOCK_UN);
    node_unref(file);
    descriptor_release(descriptor);
    cache_remove(&pin->node);
    node_unref(&pin->node);
}

void pin_give_up(struct h5c_file *pin)
{
    descriptor_spare_locks(pin->descriptor);
    pin_close(pin);
}

void pins_after_fork(void)
{
    struct node *node;
    LIST_FOREACH (node, &all_pins.children, in_parent) {
        struct descriptor *descriptor = ((struct h5c_file *)node)->descriptor;
        if (!descriptor)
            continue;
        descriptor->users = 1;  /* the other users were the parent's threads */
        descriptor->n_lent = 0; /* and the lock is the parent's to take back */
    }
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
           : is_open ? FAIL_REWRITTEN()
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

const char *pin_path(const struct h5c_file *pin, const struct stamp *stamp)
{
    struct file_status status;
    bool is_there = stat_path(pin->path, STAT_FRESH, &status) == 0 && is_inode_of(&status, stamp);
    return is_there ? pin->path : pin->descriptor_path;
}

bool pin_shows(struct h5c_file *pin, const struct descriptor *descriptor, const struct stamp *stamp)
{
    struct file_status status = {0};
    int error = -stat_fd(descriptor->fd, pin_freshness(pin), &status);
    if (!error && status_matches(&status, stamp))
        return true;
    if (error && error != ESTALE && error != EBADF)
        return false;
    struct stamp now = stamp_like(&status, stamp);
    library_lock();
    /* Another thread may have updated the pin's stamp already. */
    if (stamp_equal(&pin->stamp, stamp)) {
        pin->is_rewritten |=
            !stamp_same_file(&now, stamp) || now.size != stamp->size || now.mtime != stamp->mtime;
        pin->has_moved = true;
        pin->stamp.ctime = now.ctime;
    }
    library_unlock();
    return false;
}
