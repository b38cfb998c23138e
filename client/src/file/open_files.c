#include "client/src/file/open_files.h"

#include <sys/file.h>

#include "client/src/base/lock.h"
#include "client/src/file/held_sources.h"
#include "proto/util/vector.h"

struct open_file {
    struct table_entry entry;
    uint64_t identity[2];
    struct h5c_file *pin; /* for as long as there is a holder or a loan */
    unsigned n_holders, n_loans;
    unsigned n_opens, n_writing, n_presumed; /* libhdf5's own descriptors: all, and two kinds */
};

/* A descriptor of libhdf5's. */
struct open_descriptor {
    struct open_file *file; /* NULL if the number is not in use */
    bool is_lent, writes, is_presumed;
    uint64_t serial;
    struct stamp stamp;
    bool is_locked;
    unsigned n_forks; /* see forks_so_far */
};

/* Under the library's lock. */
static struct table by_identity;
static VECTOR(struct open_descriptor) by_fd;
static bool has_lost_track;

static _Atomic uint64_t n_noted;
static _Atomic(last_close_notice *) notice;

static struct open_file *find(const struct stamp *stamp)
{
    const uint64_t identity[] = {stamp->device, stamp->inode};
    return (struct open_file *)table_find(&by_identity, identity, sizeof identity);
}

static struct open_file *find_or_add(const struct stamp *stamp)
{
    struct open_file *file = find(stamp);
    if (file || !(file = malloc(sizeof *file)))
        return file;
    *file = (struct open_file){.identity = {stamp->device, stamp->inode}};
    if (table_add(&by_identity, &file->entry, file->identity, sizeof file->identity))
        return file;
    free(file);
    return NULL;
}

/* Returns the file's pin if the caller must close it, which cannot be done under the lock. */
static struct h5c_file *drop_if_unused(struct open_file *file)
{
    if (file->n_holders || file->n_loans)
        return NULL;
    struct h5c_file *pin = file->pin;
    file->pin = NULL;
    if (!file->n_opens) {
        table_remove(&by_identity, &file->entry);
        free(file);
    }
    return pin;
}

static struct open_descriptor *noted(int fd)
{
    return (size_t)fd < by_fd.count && by_fd.items[fd].file ? &by_fd.items[fd] : NULL;
}

/* Forgets a descriptor number that is known not to be libhdf5's own any more. */
static void forget_own(int fd)
{
    struct open_descriptor *descriptor = noted(fd);
    if (descriptor && !descriptor->is_lent) {
        struct open_file *file = descriptor->file;
        file->n_opens--;
        file->n_writing -= descriptor->writes;
        file->n_presumed -= descriptor->is_presumed;
        *descriptor = (struct open_descriptor){0};
        drop_if_unused(file);
    }
}

static bool make_place(int fd)
{
    while (by_fd.count <= (size_t)fd && vector_reserve(&by_fd, 1))
        vector_push(&by_fd, (struct open_descriptor){0});
    return (size_t)fd < by_fd.count;
}

/* A presumed descriptor may be the program's own, whose close we do not see. Forget closed ones. */
static void check_presumed(const struct stamp *stamp)
{
    const struct open_file *file = find(stamp);
    for (size_t fd = 0; file && file->n_presumed && fd < by_fd.count; fd++) {
        struct file_status status;
        if (by_fd.items[fd].file != file || !by_fd.items[fd].is_presumed ||
            (stat_fd((int)fd, STAT_CACHED, &status) == 0 && is_inode_of(&status, stamp)))
            continue;
        forget_own((int)fd);
        file = find(stamp);
    }
}

static int join_holders(struct h5c_file **pin, bool *is_in_doubt)
{
    forget_own((*pin)->descriptor->fd);
    check_presumed(&(*pin)->stamp);
    struct open_file *file = has_lost_track ? NULL : find_or_add(&(*pin)->stamp);
    if (!file)
        return FAIL_NO_MEMORY();
    if (file->n_writing)
        return FAIL(H5C_ERR_BUSY, "this process has the file open for writing");
    if (file->pin && file->pin->descriptor->is_locked != (*pin)->descriptor->is_locked)
        return FAIL(H5C_ERR_BUSY, "this process has the file open with other locking");
    *is_in_doubt =
        file->n_opens || file->n_loans || (file->pin && strcmp(file->pin->path, (*pin)->path) != 0);
    *pin = file->pin = file->pin ? file->pin : *pin;
    file->n_holders++;
    return H5C_OK; /* NOLINT(*.Malloc): the table holds the file */
}

int open_files_hold(struct h5c_file **pin, bool *is_in_doubt)
{
    struct h5c_file *made = *pin;
    library_lock();
    int rc = join_holders(pin, is_in_doubt);
    library_unlock();
    if (rc)
        *pin = NULL;
    if (*pin != made) /* libhdf5 might not have opened it, so keep fcntl locks */
        pin_give_up(made);
    return rc;
}

int open_files_hold_named(const char *name, struct h5c_file **pin)
{
    struct h5c_file *found = pin_find(name);
    library_lock();
    struct open_file *file = found ? find(&found->stamp) : NULL;
    *pin = file && file->pin == found ? found : NULL;
    if (*pin)
        file->n_holders++;
    library_unlock();
    node_unref((struct node *)found);
    return *pin ? H5C_OK : FAIL(H5C_ERR_INVALID, "the file has been closed");
}

void open_files_hold_again_locked(struct h5c_file *pin)
{
    find(&pin->stamp)->n_holders++;
}

void open_files_notice_last_closes(last_close_notice *function)
{
    notice = function;
}

static void give_notice(int fd, bool is_locked, unsigned n_forks)
{
    last_close_notice *function = notice;
    if (function)
        function(fd, !is_locked                  ? NOT_LOCKED
                     : n_forks == forks_so_far() ? LOCKED_ALONE
                                                 : LOCK_MAY_BE_SHARED);
}

/* libhdf5 has one descriptor for all opens of a file, and only the last close drops fcntl locks. */
static void close_with_sources(struct h5c_file *pin, bool spares_locks)
{
    const struct descriptor *descriptor = pin->descriptor;
    if (!spares_locks)
        give_notice(descriptor->fd, descriptor->is_locked, descriptor->n_forks);
    node_ref(&pin->node);
    (spares_locks ? pin_give_up : pin_close)(pin);
    /* A read in another thread may have added a source as the dataset was being closed. */
    struct held_source *source;
    while (pin->sources.first && (source = held_source_take(pin, ANY_DATASET))) {
        open_files_release(source->pin, false);
        free(source);
    }
    node_unref(&pin->node);
}

void open_files_release(struct h5c_file *pin, bool spares_locks)
{
    library_lock();
    struct open_file *file = find(&pin->stamp);
    file->n_holders--;
    spares_locks |= file->n_opens > file->n_presumed;
    bool was_last = drop_if_unused(file);
    library_unlock();
    if (was_last)
        close_with_sources(pin, spares_locks);
}

struct held_state tools_held_state(const h5c_file *pin)
{
    library_lock();
    const struct open_file *file = find(&pin->stamp);
    struct held_state state = {.path = pin->path,
                               .fd = pin->descriptor->fd,
                               .is_alone = file->n_holders == 1 && !file->n_opens && !file->n_loans,
                               .is_busy = pin->descriptor->users > 1};
    library_unlock();
    return state;
}

bool open_files_is_held(const struct file_status *status)
{
    library_lock();
    const struct open_file *file = find(&status->stamp);
    bool is_held = file && file->n_holders;
    library_unlock();
    return is_held;
}

bool open_files_note_open(int fd, const struct stamp *stamp, bool writes, bool is_presumed)
{
    library_lock();
    forget_own(fd);
    struct open_file *file = make_place(fd) ? find_or_add(stamp) : NULL;
    has_lost_track |= !file;
    /* Once libhdf5 has borrowed the file, it refuses a writer by itself, with its own message. */
    bool is_refused = file && writes && file->n_holders && !file->n_loans;
    if (file && !is_refused) {
        file->n_opens++;
        file->n_writing += writes;
        file->n_presumed += is_presumed;
        by_fd.items[fd] = (struct open_descriptor){file,      false,  writes, is_presumed,
                                                   ++n_noted, *stamp, false,  forks_so_far()};
    }
    library_unlock();
    return !is_refused;
}

void open_files_presume_open(int fd)
{
    struct file_status status;
    if (stat_fd(fd, STAT_CACHED, &status) == 0 && S_ISREG(status.mode) && !open_files_at(fd).serial)
        open_files_note_open(fd, &status.stamp, (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY, true);
}

bool open_files_note_loan(struct h5c_file *pin)
{
    int fd = pin->descriptor->fd;
    library_lock();
    forget_own(fd); /* it may have been presumed to be libhdf5's */
    struct open_file *file = find(&pin->stamp);
    bool has_place = make_place(fd);
    if (has_place && file->n_loans++ == 0)
        by_fd.items[fd] = (struct open_descriptor){
            .file = file, .is_lent = true, .serial = ++n_noted, .stamp = pin->stamp};
    library_unlock();
    return has_place;
}

int open_files_close(int fd)
{
    library_lock();
    struct open_descriptor *descriptor = noted(fd);
    struct open_file *file = descriptor ? descriptor->file : NULL;
    bool is_lent = descriptor && descriptor->is_lent;
    /* With a loan, this is the spare descriptor of a second open, which libhdf5 would close too. */
    bool is_still_held = file && file->n_holders && !file->n_loans;
    struct h5c_file *unused = NULL;
    struct open_descriptor closing = descriptor ? *descriptor : (struct open_descriptor){0};
    if (!is_lent) {
        forget_own(fd);
    } else if (--file->n_loans == 0) {
        unused = drop_if_unused(file);
        *descriptor = (struct open_descriptor){0};
    }
    library_unlock();
    if (unused)
        close_with_sources(unused, false);
    if (closing.serial && !is_lent && !is_still_held && !closing.is_presumed)
        give_notice(fd, closing.is_locked, closing.n_forks);
    return is_lent ? 0 : is_still_held ? fd_close_sparing_locks(fd) : close(fd);
}

int open_files_flock(int fd, int operation)
{
    library_lock();
    struct open_descriptor *descriptor = noted(fd);
    /* Locking a borrowed descriptor again would cost a file server a round trip. */
    bool has_it = descriptor && descriptor->is_lent && !descriptor->is_locked &&
                  descriptor->file->pin->has_shared_lock && operation & LOCK_SH;
    if (descriptor && !(operation & LOCK_UN))
        descriptor->is_locked = true;
    library_unlock();
    return has_it ? 0 : flock(fd, operation);
}

struct watched_open open_files_at(int fd)
{
    library_lock();
    const struct open_descriptor *descriptor = noted(fd);
    struct watched_open found = {0};
    if (descriptor)
        found = (struct watched_open){descriptor->serial, descriptor->is_locked,
                                      descriptor->is_lent ? descriptor->file->pin : NULL};
    library_unlock();
    return found;
}

uint64_t tools_last_serial(void)
{
    return n_noted;
}

bool open_files_adopt(struct h5c_file *pin)
{
    library_lock();
    struct open_descriptor *descriptor = noted(pin->descriptor->fd);
    struct open_file *file = descriptor ? descriptor->file : NULL;
    bool is_free = file && !file->pin && !file->n_writing && !descriptor->is_presumed &&
                   descriptor->stamp.size == pin->stamp.size &&
                   descriptor->stamp.ctime == pin->stamp.ctime;
    if (is_free) {
        descriptor->is_lent = true;
        file->n_opens--;
        file->n_loans++;
        file->pin = pin;
    }
    library_unlock();
    return is_free;
}
