#include "client/src/file/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "client/src/base/error.h"
#include "client/src/base/lock.h"
#include "client/src/file/rights.h"
#include "proto/model/stamp.h"
#include "proto/util/foreach.h"

#define MOST_DESCRIPTORS 16384
/* A cached descriptor with a higher number is moved above the range that select can take. */
#define MOST_LOW_NUMBERS 64
#define LEASE_POLL_TIME (5 * MILLISECOND)
#define CALLS_PER_LOOK_AT_LIMIT 16
#define JANITOR_PERIOD SECOND
#define IDLE_ROUNDS 5
/* A tag is a file offset below 2 GiB, which every file system can seek to. */
#define FIRST_TAG ((off_t)0x4835c001)
#define NO_TAG 0
#define N_TAGS (1U << 29)
/* Views, which are mappings of whole files, stay too few to crowd the program's mappings. */
#define MOST_VIEWS 1024
#define MOST_VIEW_BYTES (SIZE_MAX > UINT32_MAX ? 16384 * GIB : 256 * MIB)

static TAILQ_HEAD(descriptors, descriptor) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static struct descriptors lock_keepers = TAILQ_HEAD_INITIALIZER(lock_keepers);
static atomic_size_t n_lock_keepers;
static size_t n_cached, n_views;
static uint64_t view_bytes;
static unsigned janitor_round;
static atomic_uint n_forks;
static atomic_bool janitor_running;
static atomic_bool table_is_grown;
static bool is_new_child; /* a child of fork has no fcntl locks to lose */

size_t descriptor_budget(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) ? 0 : MIN(limit.rlim_cur / 4, MOST_DESCRIPTORS);
}

size_t descriptors_count_cached(void)
{
    library_lock();
    size_t count = n_cached;
    library_unlock();
    return count;
}

bool descriptor_is_intact(const struct descriptor *descriptor)
{
    if (!descriptor->is_brief)
        return descriptor->tag == NO_TAG || lseek(descriptor->fd, 0, SEEK_CUR) == descriptor->tag;
    struct file_status status;
    if (descriptor->is_proven || !descriptor->inode)
        return true;
    int error = -stat_fd(descriptor->fd, STAT_CACHED, &status);
    return error ? error != EBADF
                 : status.stamp.inode == descriptor->inode &&
                       status.stamp.device == descriptor->device;
}

static off_t put_tag(struct descriptor *descriptor)
{
    static atomic_uint n_tagged;
    return descriptor->tag = lseek(descriptor->fd, FIRST_TAG + n_tagged++ % N_TAGS, SEEK_SET);
}

bool descriptor_make_lasting(struct descriptor *descriptor)
{
    if (descriptor->is_brief && descriptor_is_intact(descriptor) && put_tag(descriptor) >= 0)
        descriptor->is_brief = descriptor->is_proven = false;
    return !descriptor->is_brief;
}

int fd_clear_of_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), error = errno;
    close(fd);
    errno = error;
    return moved;
}

/* The kernel reports only one lock, so another process's read lock may hide the program's. */
static bool program_may_have_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type == F_UNLCK)
        return false;
    return lock.l_pid == getpid() || lock.l_type == F_RDLCK || lock.l_start > 0 || lock.l_len > 0;
}

/* A remote file that was never cached is not worth the round trip: libhdf5 would close it too. */
static bool must_stay_open(const struct descriptor *descriptor)
{
    return (descriptor->is_shared || !descriptor->is_remote) && !descriptor->is_locked &&
           (descriptor->tag != NO_TAG || descriptor->is_brief) &&
           program_may_have_lock(descriptor->fd);
}

static void uncache(struct descriptor *descriptor)
{
    TAILQ_REMOVE(&by_age, descriptor, in_age);
    n_cached--;
    *descriptor->home = NULL;
    descriptor->home = NULL;
}

static void forget_view(struct descriptor *descriptor)
{
    n_views -= descriptor->view_size > 0;
    view_bytes -= descriptor->view_size;
}

/* False if the descriptor must stay open as a lock keeper. */
static bool try_to_destroy(struct descriptor *descriptor)
{
    if (descriptor->view)
        munmap((void *)descriptor->view, descriptor->view_size);
    descriptor->view = NULL;
    descriptor->view_size = 0;
    if (descriptor_is_intact(descriptor)) {
        if (!is_new_child && must_stay_open(descriptor)) {
            descriptor_make_lasting(descriptor);
            return false;
        }
        if (descriptor->n_lent > 0)
            flock(descriptor->fd, LOCK_UN);
        close(descriptor->fd);
    }
    free(descriptor);
    return true;
}

static void add_lock_keeper_locked(struct descriptor *descriptor)
{
    TAILQ_INSERT_TAIL(&lock_keepers, descriptor, in_age);
    n_lock_keepers++;
}

/* Returns how many descriptors were closed. */
static size_t destroy_all(struct descriptors *list)
{
    size_t n_closed = 0;
    FOREACH (descriptor, list, in_age) {
        if (try_to_destroy(descriptor)) {
            n_closed++;
            continue;
        }
        library_lock();
        add_lock_keeper_locked(descriptor);
        library_unlock();
    }
    return n_closed;
}

/* Closes unused descriptors, oldest first, until `keep` remain or one was used after `round`. */
static size_t shrink(size_t keep, unsigned round)
{
    struct descriptors closing = TAILQ_HEAD_INITIALIZER(closing);
    struct descriptor *descriptor, *next;
    library_lock();
    for (descriptor = TAILQ_FIRST(&by_age); descriptor && n_cached > keep; descriptor = next) {
        next = TAILQ_NEXT(descriptor, in_age);
        if (descriptor->users > 0)
            continue;
        if (descriptor->last_used > round)
            break;
        uncache(descriptor);
        forget_view(descriptor);
        TAILQ_INSERT_TAIL(&closing, descriptor, in_age);
    }
    library_unlock();
    return destroy_all(&closing);
}

static size_t close_lock_keepers(void)
{
    struct descriptors closing = TAILQ_HEAD_INITIALIZER(closing);
    library_lock();
    TAILQ_CONCAT(&closing, &lock_keepers, in_age);
    n_lock_keepers = 0;
    library_unlock();
    return destroy_all(&closing);
}

/* Each stat runs outside the lock, so a use keeps the descriptor open meanwhile. */
static void drop_deleted(void)
{
    struct descriptor *current = NULL;
    bool is_deleted = false;
    do {
        library_lock();
        struct descriptor *next = !current        ? TAILQ_FIRST(&by_age)
                                  : current->home ? TAILQ_NEXT(current, in_age)
                                                  : NULL;
        if (next)
            next->users++;
        if (is_deleted && current->home)
            uncache(current);
        library_unlock();
        descriptor_release(current);
        current = next;
        is_deleted = current && !current->is_segment && fd_is_of_deleted_file(current->fd);
    } while (current);
}

/* This thread closes idle descriptors, which would keep deleted files' space and mounts busy. */
static void *janitor(void *unused)
{
    (void)unused;
    for (bool running = true; running;) {
        sleep_ns(JANITOR_PERIOD);
        drop_deleted();
        close_lock_keepers();
        library_lock();
        unsigned round = ++janitor_round;
        running = n_cached + n_lock_keepers > 0;
        janitor_running = running;
        library_unlock();
        if (round >= IDLE_ROUNDS)
            shrink(0, round - IDLE_ROUNDS);
    }
    return NULL;
}

void descriptors_prepare_for_threads(void)
{
    if (table_is_grown || atomic_exchange(&table_is_grown, true))
        return;
    size_t budget = descriptor_budget();
    int low = open("/", O_PATH | O_CLOEXEC);
    size_t highest = budget > FD_SETSIZE / 3 ? FD_SETSIZE + budget : budget + budget / 2;
    int high = fcntl(low, F_DUPFD_CLOEXEC, (int)highest);
    fd_close(&low);
    fd_close(&high);
}

static void need_janitor(void)
{
    if (janitor_running || atomic_exchange(&janitor_running, true))
        return;
    descriptors_prepare_for_threads();
    if (!thread_start(NULL, janitor, NULL))
        janitor_running = false;
}

bool descriptors_make_room(int error)
{
    if (error != EMFILE && error != ENFILE)
        return false;
    size_t keep = descriptors_count_cached() / 2;
    return close_lock_keepers() + shrink(keep, UINT_MAX) > 0;
}

static struct descriptor *find_lock_keeper_locked(const struct file_status *status, bool will_lock)
{
    struct descriptor *descriptor;
    TAILQ_FOREACH (descriptor, &lock_keepers, in_age)
        if (descriptor->inode == status->stamp.inode &&
            descriptor->device == status->stamp.device && descriptor->mount == status->mount &&
            (descriptor->is_lockable || !will_lock))
            break;
    return descriptor;
}

static struct descriptor *reuse_lock_keeper(const char *path, bool will_lock)
{
    struct file_status status;
    if (n_lock_keepers == 0 || stat_path(path, STAT_FRESH, &status))
        return NULL;
    library_lock();
    struct descriptor *descriptor = find_lock_keeper_locked(&status, will_lock);
    if (descriptor) {
        TAILQ_REMOVE(&lock_keepers, descriptor, in_age);
        n_lock_keepers--;
        descriptor->users = 1;
        descriptor->is_shared = descriptor->is_lockable = false;
    }
    library_unlock();
    if (!descriptor || (descriptor_is_intact(descriptor) && rights_allow(descriptor->fd, path)))
        return descriptor;
    descriptor_release(descriptor);
    return NULL;
}

/* O_NONBLOCK spares a wait on a FIFO. The kernel then does not wait for a lease, so we do. */
static int open_patiently(const h5c_client *client, const char *path, int *fd, bool *is_link)
{
    for (int64_t deadline = 0;;) {
        int no_follow = is_link && !*is_link ? O_NOFOLLOW : 0; /* detects a link at no cost */
        *fd = fd_clear_of_streams(
            open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | no_follow));
        int error = errno;
        if (*fd >= 0)
            return H5C_OK;
        if (error == EINTR || descriptors_make_room(error) ||
            (no_follow && (*is_link = error == ELOOP)))
            continue;
        if (error != EWOULDBLOCK)
            return fail_errno(error, NULL);
        deadline = deadline ? deadline : monotonic_ns() + client->timeout;
        if (monotonic_ns() > deadline)
            return FAIL(H5C_ERR_BUSY, "the holder of a lease on it did not let go in time");
        if (check_interruption(client))
            return H5C_ERR_INTERRUPTED;
        sleep_ns(LEASE_POLL_TIME);
    }
}

int descriptor_open(const h5c_client *client, const char *path, struct descriptor **descriptor)
{
    return (*descriptor = reuse_lock_keeper(path, false))
               ? H5C_OK
               : descriptor_open_anew(client, path, descriptor);
}

struct descriptor *descriptor_adopt(int fd)
{
    struct descriptor *descriptor = malloc(sizeof *descriptor);
    if (descriptor)
        *descriptor = (struct descriptor){.fd = fd, .tag = NO_TAG, .users = 1, .n_forks = n_forks};
    return descriptor;
}

static int open_untagged(const h5c_client *client, const char *path, struct descriptor **descriptor,
                         bool *is_link)
{
    int fd, rc = open_patiently(client, path, &fd, is_link);
    *descriptor = rc ? NULL : descriptor_adopt(fd);
    if (*descriptor)
        (*descriptor)->is_no_link = is_link && !*is_link;
    if (rc || *descriptor)
        return rc;
    close(fd);
    return FAIL_NO_MEMORY();
}

int descriptor_open_briefly(const h5c_client *client, const char *path,
                            struct descriptor **descriptor)
{
    if ((*descriptor = reuse_lock_keeper(path, false)))
        return H5C_OK;
    bool is_link = false;
    int rc = open_untagged(client, path, descriptor, &is_link);
    if (rc == H5C_OK)
        (*descriptor)->is_brief = true;
    return rc;
}

int descriptor_open_untagged(const h5c_client *client, const char *path, bool will_lock,
                             struct descriptor **descriptor, bool *is_link)
{
    *is_link = (*descriptor = reuse_lock_keeper(path, will_lock)); /* unknown, so assume a link */
    if (!*descriptor)
        return open_untagged(client, path, descriptor, is_link);
    (*descriptor)->tag = NO_TAG;
    return H5C_OK;
}

static void unlock(struct descriptor *descriptor)
{
    descriptor->is_locked = descriptor->is_locked && flock(descriptor->fd, LOCK_UN) != 0;
}

void descriptor_spare_locks(struct descriptor *descriptor)
{
    descriptor->is_lockable = descriptor->is_locked && descriptor->n_lent == 0;
    if (descriptor->is_remote) /* a file server would report our flock as an fcntl lock */
        unlock(descriptor);
    if (!program_may_have_lock(descriptor->fd))
        return;
    unlock(descriptor);
    descriptor->is_shared = true;
    if (descriptor->tag == NO_TAG && put_tag(descriptor) < 0)
        descriptor->tag = NO_TAG;
}

int fd_close_sparing_locks(int fd)
{
    struct file_status status;
    struct descriptor *descriptor = NULL;
    if (stat_fd(fd, STAT_CACHED, &status) == 0) {
        library_lock();
        bool is_first = !find_lock_keeper_locked(&status, false);
        library_unlock();
        descriptor = is_first ? descriptor_adopt(fd) : NULL;
    }
    if (!descriptor)
        return close(fd);
    descriptor->device = status.stamp.device;
    descriptor->inode = status.stamp.inode;
    descriptor->mount = status.mount;
    descriptor->is_locked = true; /* libhdf5 may have locked it */
    descriptor_spare_locks(descriptor);
    descriptor_release(descriptor);
    return 0;
}

int descriptor_open_anew(const h5c_client *client, const char *path, struct descriptor **descriptor)
{
    int rc = open_untagged(client, path, descriptor, NULL);
    if (rc || put_tag(*descriptor) >= 0)
        return rc;
    int error = errno;
    close((*descriptor)->fd);
    free(*descriptor);
    *descriptor = NULL;
    if (error == ESPIPE)
        return FAIL(H5C_ERR_NOT_HDF5, "not an HDF5 file: it is a pipe or a device");
    return fail_errno(error, "cannot seek");
}

/* Under a lower limit, we cache too few to push the program's descriptors past FD_SETSIZE. */
static bool is_in_the_way(int fd, size_t budget)
{
    return budget > FD_SETSIZE / 3 && fd >= MOST_LOW_NUMBERS && fd < FD_SETSIZE;
}

static void move_up(struct descriptor *descriptor)
{
    int fd = descriptor->fd;
    if (must_stay_open(descriptor))
        return;
    int high = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    if (high >= 0) {
        descriptor->fd = high;
        close(fd);
    }
}

static void add_to_cache(struct descriptor *descriptor, struct descriptor **home, size_t budget)
{
    library_lock();
    if (!*home) {
        descriptor->is_shared = true;
        descriptor->is_proven = false;
        *home = descriptor;
        descriptor->home = home;
        descriptor->last_used = janitor_round;
        TAILQ_INSERT_TAIL(&by_age, descriptor, in_age);
        n_cached++;
    }
    bool too_many = n_cached > budget;
    library_unlock();
    if (too_many)
        shrink(budget, UINT_MAX);
    need_janitor();
}

void descriptor_keep(struct descriptor *descriptor, struct descriptor **home)
{
    if (descriptor->is_shared)
        return;
    static atomic_uint n_calls;
    static atomic_size_t known_budget;
    if (n_calls++ % CALLS_PER_LOOK_AT_LIMIT == 0 || !known_budget)
        known_budget = descriptor_budget();
    size_t budget = known_budget;
    /* Moving a descriptor costs about as much as opening it again, which many files never need. */
    bool must_move = is_in_the_way(descriptor->fd, budget);
    if (must_move && descriptor->is_brief && !descriptor->is_remote)
        return;
    /* If more files are in use than fit, caching this one would evict the next that is needed. */
    library_lock();
    bool is_crowded =
        n_cached >= budget && (budget == 0 || TAILQ_FIRST(&by_age)->last_used + 1 >= janitor_round);
    bool is_over = n_cached > budget;
    library_unlock();
    bool is_proven = descriptor->is_proven;
    if ((is_crowded && !is_over) || !descriptor_make_lasting(descriptor))
        return;
    descriptors_prepare_for_threads();
    if (must_move && (is_proven || descriptor_is_intact(descriptor)))
        move_up(descriptor);
    add_to_cache(descriptor, home, budget);
}

struct descriptor *descriptor_keep_segment(int *fd, void *view, size_t view_size,
                                           struct descriptor **home)
{
    struct descriptor *descriptor =
        (*fd = fd_clear_of_streams(*fd)) >= 0 ? descriptor_adopt(*fd) : NULL;
    if (!descriptor || put_tag(descriptor) < 0) {
        munmap(view, view_size);
        free(descriptor);
        return NULL;
    }
    *fd = -1;
    descriptor->is_segment = true;
    descriptor->view = view;
    descriptor->view_size = view_size;
    library_lock();
    n_views++;
    view_bytes += view_size;
    library_unlock();
    add_to_cache(descriptor, home, descriptor_budget());
    return descriptor;
}

bool descriptors_hold_device(uint64_t device)
{
    library_lock();
    const struct descriptor *latest = TAILQ_LAST(&by_age, descriptors);
    bool is_held = latest && latest->device == device && descriptor_is_intact(latest);
    library_unlock();
    return is_held;
}

struct descriptor *descriptor_use(struct descriptor **home)
{
    library_lock();
    struct descriptor *descriptor = *home;
    if (descriptor)
        descriptor->users++;
    /* Move the descriptor only once in each round, since a move costs two cache misses. */
    if (descriptor && descriptor->last_used != janitor_round) {
        descriptor->last_used = janitor_round;
        TAILQ_REMOVE(&by_age, descriptor, in_age);
        TAILQ_INSERT_TAIL(&by_age, descriptor, in_age);
    }
    library_unlock();
    return descriptor;
}

void descriptor_release(struct descriptor *descriptor)
{
    if (!descriptor)
        return;
    library_lock();
    bool orphaned = --descriptor->users == 0 && !descriptor->home;
    if (orphaned)
        forget_view(descriptor);
    library_unlock();
    if (!orphaned || try_to_destroy(descriptor))
        return;
    library_lock();
    add_lock_keeper_locked(descriptor);
    library_unlock();
    need_janitor();
}

int descriptor_surrender(struct descriptor **descriptor)
{
    int fd = (*descriptor)->fd;
    if (program_may_have_lock(fd))
        return -1;
    free(*descriptor);
    *descriptor = NULL;
    return fd;
}

void descriptor_drop_locked(struct descriptor **home)
{
    struct descriptor *descriptor = *home;
    if (!descriptor)
        return;
    uncache(descriptor);
    if (descriptor->users == 0) {
        forget_view(descriptor);
        if (!try_to_destroy(descriptor))
            add_lock_keeper_locked(descriptor);
    }
}

static char *map_lazily(int fd, size_t size)
{
    /* Map with no access at first, so that a program under mlockall does not load the file. */
    char *view = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
    if (view == MAP_FAILED)
        return NULL;
    if (munlock(view, size) == 0 && mprotect(view, size, PROT_READ) == 0 &&
        madvise(view, size, MADV_RANDOM) == 0)
        return view;
    munmap(view, size);
    return NULL;
}

const char *descriptor_view(struct descriptor *descriptor, uint64_t size)
{
    struct rlimit limit;
    if (descriptor->view || size == 0 || getrlimit(RLIMIT_AS, &limit) ||
        limit.rlim_cur != RLIM_INFINITY)
        return descriptor->view;

    library_lock();
    bool ours_to_make =
        !descriptor->view_size && n_views < MOST_VIEWS && size <= MOST_VIEW_BYTES - view_bytes;
    if (ours_to_make) {
        descriptor->view_size = size;
        n_views++;
        view_bytes += size;
    }
    library_unlock();
    if (ours_to_make && descriptor_is_intact(descriptor))
        descriptor->view = map_lazily(descriptor->fd, size);
    return descriptor->view;
}

unsigned forks_so_far(void)
{
    return n_forks;
}

void descriptors_before_fork(void)
{
    n_forks++;
}

void descriptors_after_fork(void)
{
    janitor_running = false;
    table_is_grown = false;
    is_new_child = true;
    FOREACH (descriptor, &by_age, in_age) {
        descriptor->users = 0; /* the users were the parent's other threads */
        descriptor_drop_locked(descriptor->home);
    }
    destroy_all(&lock_keepers); /* takes no lock, since a new child closes every descriptor */
    TAILQ_INIT(&lock_keepers);
    n_lock_keepers = 0;
    is_new_child = false;
}
