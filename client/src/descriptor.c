#include "client/src/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "client/src/error.h"
#include "client/src/process.h"

#define MOST_DESCRIPTORS 16384
#define CALLS_PER_LOOK_AT_LIMIT 16
#define JANITOR_PERIOD SECOND
#define IDLE_ROUNDS 5
/* Marks stay below 2 GiB, which every file system can seek to. */
#define FIRST_MARK ((off_t)0x4835c001)
#define N_MARKS (1U << 29)
/* Views are given up long before they could crowd the program's own mappings. */
#define MOST_VIEWS 1024
#define MOST_VIEW_BYTES (SIZE_MAX > UINT32_MAX ? 16384 * GIB : 256 * MIB)

static TAILQ_HEAD(descriptors, descriptor) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static size_t n_cached, n_views;
static uint64_t view_bytes;
static unsigned janitor_round;
static bool janitor_running;
static atomic_bool table_is_grown;

size_t descriptor_budget(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) ? 0 : MIN(limit.rlim_cur / 4, MOST_DESCRIPTORS);
}

bool descriptor_is_intact(const struct descriptor *descriptor)
{
    return lseek(descriptor->fd, 0, SEEK_CUR) == descriptor->mark;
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

static void destroy(struct descriptor *descriptor)
{
    if (descriptor->view)
        munmap((void *)descriptor->view, descriptor->view_size);
    if (descriptor_is_intact(descriptor))
        close(descriptor->fd);
    free(descriptor);
}

/* Closes the oldest unused ones down to `keep`, if they were last used by `round`. */
static size_t shrink(size_t keep, unsigned round)
{
    struct descriptors closing = TAILQ_HEAD_INITIALIZER(closing);
    struct descriptor *descriptor, *next;
    size_t n_closed = 0;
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
    for (descriptor = TAILQ_FIRST(&closing); descriptor; descriptor = next, n_closed++) {
        next = TAILQ_NEXT(descriptor, in_age);
        destroy(descriptor);
    }
    return n_closed;
}

/* An idle program should not hold deleted files' space, or keep a file system mounted. */
static void *janitor(void *unused)
{
    (void)unused;
    for (bool running = true; running;) {
        sleep_ns(JANITOR_PERIOD);
        library_lock();
        unsigned round = ++janitor_round;
        running = janitor_running = n_cached > 0;
        library_unlock();
        if (round >= IDLE_ROUNDS)
            shrink(0, round - IDLE_ROUNDS);
    }
    return NULL;
}

void descriptors_prepare_for_threads(void)
{
    if (atomic_exchange(&table_is_grown, true))
        return;
    size_t budget = descriptor_budget();
    int low = open("/", O_PATH | O_CLOEXEC);
    int high = fcntl(low, F_DUPFD_CLOEXEC, (int)(budget + budget / 2));
    fd_close(&low);
    fd_close(&high);
}

static void start_janitor(void)
{
    descriptors_prepare_for_threads();
    pthread_t thread;
    if (thread_start(&thread, janitor, NULL)) {
        pthread_detach(thread);
        return;
    }
    library_lock();
    janitor_running = false;
    library_unlock();
}

bool descriptors_make_room(int error)
{
    if (error != EMFILE && error != ENFILE)
        return false;
    library_lock();
    size_t keep = n_cached / 2;
    library_unlock();
    return shrink(keep, UINT_MAX) > 0;
}

int descriptor_open(const char *path, struct descriptor **descriptor)
{
    static atomic_uint n_opened;
    int fd, error;
    do { /* O_NONBLOCK, because the path may name a FIFO */
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        error = errno;
    } while (fd < 0 && (error == EINTR || descriptors_make_room(error)));
    if (fd < 0)
        return fail_errno(error, NULL);

    *descriptor = malloc(sizeof **descriptor);
    if (!*descriptor) {
        close(fd);
        return FAIL_NO_MEMORY();
    }
    off_t mark = lseek(fd, FIRST_MARK + n_opened++ % N_MARKS, SEEK_SET);
    **descriptor = (struct descriptor){.fd = fd, .mark = mark, .users = 1};
    if (mark >= 0)
        return H5C_OK;
    error = errno;
    close(fd);
    free(*descriptor);
    *descriptor = NULL;
    if (error == ESPIPE)
        return FAIL(H5C_ERR_NOT_HDF5, "not an HDF5 file: it is a pipe or a device");
    return fail_errno(error, "cannot seek");
}

void descriptor_keep(struct descriptor *descriptor, struct descriptor **home)
{
    static atomic_uint n_calls;
    static atomic_size_t known_budget;
    if (n_calls++ % CALLS_PER_LOOK_AT_LIMIT == 0 || !known_budget)
        known_budget = descriptor_budget();
    size_t budget = known_budget;
    library_lock();
    if (!*home) {
        *home = descriptor;
        descriptor->home = home;
        descriptor->last_used = janitor_round;
        TAILQ_INSERT_TAIL(&by_age, descriptor, in_age);
        n_cached++;
    }
    bool too_many = n_cached > budget, unattended = !janitor_running;
    janitor_running = true;
    library_unlock();
    if (too_many)
        shrink(budget, UINT_MAX);
    if (unattended)
        start_janitor();
}

struct descriptor *descriptor_use(struct descriptor **home)
{
    library_lock();
    struct descriptor *descriptor = *home;
    if (descriptor)
        descriptor->users++;
    /* Only once a round, since moving it costs two cache misses. */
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
    if (orphaned)
        destroy(descriptor);
}

void descriptor_drop_locked(struct descriptor **home)
{
    struct descriptor *descriptor = *home;
    if (!descriptor)
        return;
    uncache(descriptor);
    if (descriptor->users == 0) {
        forget_view(descriptor);
        destroy(descriptor);
    }
}

static char *map_lazily(int fd, size_t size)
{
    /* Without access at first, so that a program under mlockall does not load the whole file. */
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

void descriptors_after_fork(void)
{
    janitor_running = false;
    table_is_grown = false;
    for (struct descriptor *descriptor = TAILQ_FIRST(&by_age), *next; descriptor;
         descriptor = next) {
        next = TAILQ_NEXT(descriptor, in_age);
        descriptor->users = 0; /* they were the parent's other threads */
        descriptor_drop_locked(descriptor->home);
    }
}
