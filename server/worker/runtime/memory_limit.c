#include "server/worker/runtime/memory_limit.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "proto/util/kernel.h"
#include "server/worker/runtime/cache_tables.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/interpose.h"

/* RLIMIT_DATA counts addresses, not resident pages, and an open file is mostly untouched. */
#define UNTOUCHED_BYTES (520 * KIB)
/* Measuring takes longer than a quick job's own system calls. Little can grow in this time. */
#define MEASURE_INTERVAL (500 * MICROSECOND)
#define MOST_UNMEASURED_JOBS 16
/* The limit may be this much too generous, so that it seldom has to move. */
#define LIMIT_SLACK_BYTES (4 * MIB)
#define KEPT_FREE_BYTES (4 * MIB)
/* Closing files leaves some holes in any heap. */
#define USUAL_HOLE_BYTES (8 * MIB)
#define HEAP_STEP_BYTES (256 * KIB)
/* Smaller buffers come from the heap, so that one read reuses the pages of the one before. */
#define HEAP_BUFFER_BYTES (8 * MIB)
#define SIGNAL_STACK_BYTES (64 * KIB)

enum statm_field {
    STATM_ADDRESSES = 0,
    STATM_RESIDENT = 1,
    STATM_SHARED = 2,
    STATM_DATA = 5,
    N_STATM_FIELDS
};

static int statm = -1;
static uint64_t private_bytes, shared_bytes, data_bytes, hole_bytes, allowance;
static int64_t measured_at;
static unsigned n_unmeasured_jobs;
static uintptr_t heap_start;
static bool is_in_job;
static struct rlimit limit;

static uint64_t soft_limit(int resource)
{
    struct rlimit found = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &found);
    return found.rlim_cur;
}

static bool read_statm(uint64_t bytes[N_STATM_FIELDS])
{
    char text[160] = "", *next = text;
    bool is_read = pread(statm, text, sizeof text - 1, 0) > 0;
    for (size_t i = 0; i < N_STATM_FIELDS; i++)
        bytes[i] = strtoull(next, &next, 10) * (uint64_t)getpagesize();
    return is_read;
}

static bool lacks_addresses(size_t size)
{
    uint64_t bytes[N_STATM_FIELDS], most = soft_limit(RLIMIT_AS);
    return most != RLIM_INFINITY && read_statm(bytes) &&
           size >= most - MIN(most, bytes[STATM_ADDRESSES] + LIMIT_SLACK_BYTES);
}

/* Tells a stack that reached an rlimit from a bug: both raise SIGSEGV. */
static void on_segmentation_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    uintptr_t depth = getauxval(AT_EXECFN) - (uintptr_t)fault->si_addr; /* from the stack's top */
    if (fault->si_code > 0 && depth < WORKER_STACK_BYTES) {
        if (lacks_addresses(0))
            heartbeat_give_up(SHORT_OF_ADDRESSES, 0);
        if (soft_limit(RLIMIT_STACK) < WORKER_STACK_BYTES)
            heartbeat_give_up(SHORT_OF_STACK, 0);
    }
    raise(number);
}

static void watch_stack(void)
{
    static char stack[SIGNAL_STACK_BYTES];
    struct sigaction action = {.sa_sigaction = on_segmentation_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0)
        sigaction(SIGSEGV, &action, NULL);
}

bool memory_init(void)
{
    /* A huge page would make the untouched tables of four files resident. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    mallopt(M_MMAP_THRESHOLD, HEAP_BUFFER_BYTES);
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    if (soft_limit(RLIMIT_STACK) < WORKER_STACK_BYTES || soft_limit(RLIMIT_AS) != RLIM_INFINITY)
        watch_stack();
    heap_start = (uintptr_t)sbrk(0);
    statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    return statm >= 0 && getrlimit(RLIMIT_DATA, &limit) == 0;
}

uint64_t memory_heap_bytes(void)
{
    return MAX((uintptr_t)sbrk(0), heap_start) - heap_start;
}

static void measure(void)
{
    uint64_t bytes[N_STATM_FIELDS], heap_bytes = memory_heap_bytes();
    if (!read_statm(bytes))
        return;
    private_bytes = bytes[STATM_RESIDENT] - bytes[STATM_SHARED];
    shared_bytes = bytes[STATM_SHARED];
    data_bytes = bytes[STATM_DATA];
    hole_bytes = heap_bytes - MIN(heap_bytes, private_bytes);
    measured_at = monotonic_ns();
    n_unmeasured_jobs = 0;
}

uint64_t memory_private_bytes(void)
{
    return private_bytes;
}

void memory_touch_ahead(void)
{
    static char *touched_to;
    char *end = sbrk(0);
    size_t page = (size_t)getpagesize();
    if (end > touched_to && memory_heap_bytes() > HEAP_STEP_BYTES)
        madvise(end - (uintptr_t)end % page - HEAP_STEP_BYTES, HEAP_STEP_BYTES,
                KERNEL_MADV_POPULATE_WRITE);
    touched_to = end;
}

static void set_limit(uint64_t bytes)
{
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
#ifndef H5C_SANITIZED /* a sanitizer dies when it is refused memory */
    setrlimit(RLIMIT_DATA, &limit);
#endif
}

void memory_allow(uint64_t bytes)
{
    allowance = MIN(bytes, INT64_MAX);
    is_in_job = true;
    /* Holes in the heap can be refilled without counting against RLIMIT_DATA. */
    if (hole_bytes > allowance + USUAL_HOLE_BYTES)
        heartbeat_give_up(SHORT_OF_CLEAN_HEAP, 0);
    uint64_t growth = allowance - MIN(allowance, hole_bytes - MIN(hole_bytes, USUAL_HOLE_BYTES));
    uint64_t least =
        MIN(data_bytes + (n_unmeasured_jobs + TABLES_PER_MAPPING + 1) * UNTOUCHED_BYTES + growth,
            limit.rlim_max);
    if (limit.rlim_cur < least || limit.rlim_cur - least > LIMIT_SLACK_BYTES)
        set_limit(least + LIMIT_SLACK_BYTES / 2);
}

uint64_t memory_allowance(void)
{
    return allowance;
}

void memory_end_allowance(struct report *report, bool is_exact)
{
    n_unmeasured_jobs++;
    if (is_exact || report->declined || n_unmeasured_jobs == MOST_UNMEASURED_JOBS ||
        monotonic_ns() - measured_at > MEASURE_INTERVAL)
        measure();
    report->private_bytes = private_bytes;
    report->shared_bytes = shared_bytes;
    is_in_job = false;
}

void memory_give_up(size_t size)
{
    if (lacks_addresses(size))
        heartbeat_give_up(SHORT_OF_ADDRESSES, size);
    bool is_capped = limit.rlim_max != RLIM_INFINITY && limit.rlim_cur == limit.rlim_max;
    heartbeat_give_up(is_capped ? SHORT_OF_DATA : SHORT_OF_ALLOWANCE, size);
}

#ifndef H5C_SANITIZED

/* Whether to retry a failed allocation. Always false in the daemon, which shares this binary. */
static bool make_room(size_t size)
{
    if (statm < 0 || size == 0)
        return false;
    if (is_in_job || limit.rlim_cur == limit.rlim_max)
        memory_give_up(size);
    set_limit(limit.rlim_max);
    errno = 0;
    return true;
}

/* Before glibc 2.34, dlsym itself calls calloc, but copes if that returns NULL. */
static void *find_next(const char *name)
{
    static _Thread_local volatile bool is_searching;
    if (is_searching)
        return NULL;
    is_searching = true;
    void *next = dlsym(RTLD_NEXT, name);
    is_searching = false;
    return next;
}

/* Wraps an allocation function. The allocator stays the C library's, or a preloaded one. */
#define WATCH(name, size, table_size, parameters, arguments)                                       \
    INTERPOSED void *watched_##name parameters __asm__(#name);                                     \
    void *watched_##name parameters                                                                \
    {                                                                                              \
        static __typeof__(name) *_Atomic next;                                                     \
        if (!next)                                                                                 \
            next = find_next(#name);                                                               \
        if (!next)                                                                                 \
            return NULL;                                                                           \
        void *memory = cache_table_allocate(table_size);                                           \
        if (memory)                                                                                \
            return memory;                                                                         \
        while (!(memory = next arguments) && errno == ENOMEM && make_room(size))                   \
            continue;                                                                              \
        return memory;                                                                             \
    }

WATCH(malloc, size, size, (size_t size), (size))
WATCH(calloc, size &&n > SIZE_MAX / size ? SIZE_MAX : n * size, n == 1 ? size : 0,
      (size_t n, size_t size), (n, size))
WATCH(realloc, size, 0, (void *old, size_t size), (old, size))
WATCH(aligned_alloc, size, 0, (size_t alignment, size_t size), (alignment, size))

INTERPOSED void watched_free(void *memory) __asm__("free");
void watched_free(void *memory)
{
    static __typeof__(free) *_Atomic next;
    if (!next)
        next = find_next("free");
    if (next && !cache_table_free(memory))
        next(memory);
}

INTERPOSED int watched_posix_memalign(void **memory, size_t alignment,
                                      size_t size) __asm__("posix_memalign");
int watched_posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = watched_aligned_alloc(alignment, size);
    return *memory ? 0 : errno;
}

#endif
