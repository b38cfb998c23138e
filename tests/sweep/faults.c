#include "tests/sweep/faults.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MOST_ALLOCATIONS 8192
#define MOST_FDS 1024

/* Under a name of its own in C, so that it need not match the header's prototype. */
#define INTERPOSE(type, name, ...)                                                                 \
    __attribute__((visibility("default"))) type fake_##name(__VA_ARGS__) __asm__(#name);           \
    type fake_##name(__VA_ARGS__)
#define REAL(name) ((__typeof__(fake_##name) *)real(CALL_##name, #name))

static struct fault armed_fault;
static atomic_bool armed, struck, tracking, disowned[MOST_FDS];
static atomic_size_t counts[N_CALLS];
static void *_Atomic live[MOST_ALLOCATIONS];
static atomic_size_t n_slots_used;
/* The C library keeps what it allocates for threads' stacks, for dlopen and for locales. */
static _Thread_local bool kept_by_libc;
/* A sanitizer calls it as a thread starts, and dies if it fails. */
static _Thread_local bool in_getattr;
static const char *own_folder = "";

void faults_confine(const char *folder)
{
    own_folder = folder;
}

void faults_arm(struct fault fault)
{
    armed_fault = fault;
    armed = true;
}

bool faults_disarm(void)
{
    armed = false;
    return struck;
}

size_t faults_count(enum call call)
{
    return counts[call];
}

void faults_track_memory(void)
{
    tracking = true;
}

size_t faults_live_allocations(void)
{
    size_t n = 0;
    for (size_t i = 0; i < n_slots_used; i++)
        n += live[i] != NULL;
    return n;
}

bool faults_disowned(int fd)
{
    return fd < MOST_FDS && disowned[fd];
}

static bool fails(enum call call)
{
    size_t nth = armed && !in_getattr ? ++counts[call] : 0;
    if (nth == 0 || call != armed_fault.call || nth < armed_fault.nth ||
        (nth > armed_fault.nth && !armed_fault.lasting))
        return false;
    struck = true;
    errno = armed_fault.error;
    return true;
}

static void *real(enum call call, const char *name)
{
    static void *_Atomic found[N_CALLS];
    if (!found[call])
        found[call] = dlsym(RTLD_NEXT, name);
    return found[call];
}

/* On 64-bit Linux, six registers carry the arguments of any of them. */
#define PASS_ON(name, failure, ...)                                                                \
    INTERPOSE(long, name, long a, long b, long c, long d, long e, long f)                          \
    {                                                                                              \
        return fails(CALL_##name) ? (failure) : REAL(name)(a, b, c, d, e, f);                      \
    }
PLAIN_CALLS(PASS_ON)

/* dlsym may allocate, so these are linked by name. The first are AddressSanitizer's. */
void *__interceptor_realloc(void *memory, size_t size) __attribute__((weak));
void __interceptor_free(void *memory) __attribute__((weak));
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);

static void replace_record(void *old, void *new)
{
    for (size_t i = 0; i < n_slots_used; i++) {
        void *expected = old;
        if (live[i] == old && atomic_compare_exchange_strong(&live[i], &expected, new))
            return;
    }
    if (!old) {
        if (n_slots_used++ >= MOST_ALLOCATIONS)
            __builtin_trap();
        replace_record(NULL, new);
    }
}

INTERPOSE(void, free, void *memory)
{
    if (memory)
        replace_record(memory, NULL);
    (__interceptor_free ? __interceptor_free : __libc_free)(memory);
}

INTERPOSE(void *, realloc, void *old, size_t size)
{
    if (fails(CALL_malloc))
        return NULL;
    if (old)
        replace_record(old, NULL);
    void *new = (__interceptor_realloc ? __interceptor_realloc : __libc_realloc)(old, size);
    if (new &&tracking && !kept_by_libc)
        replace_record(NULL, new);
    return new;
}

INTERPOSE(void *, malloc, size_t size)
{
    return fake_realloc(NULL, size);
}

INTERPOSE(void *, reallocarray, void *old, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : fake_realloc(old, size);
}

/* Not memset or memcpy: AddressSanitizer's own are not ready for the earliest calls. */
INTERPOSE(void *, calloc, size_t count, size_t size)
{
    volatile char *memory = fake_reallocarray(NULL, count, size);
    for (size_t i = 0; memory && i < count * size; i++)
        memory[i] = 0;
    return (void *)memory;
}

INTERPOSE(char *, strdup, const char *text)
{
    char *copy = fake_malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

INTERPOSE(int, pthread_create, void *thread, void *attributes, void *run, void *argument)
{
    kept_by_libc = true;
    int rc = fails(CALL_pthread_create) ? EAGAIN
                                        : REAL(pthread_create)(thread, attributes, run, argument);
    kept_by_libc = false;
    return rc;
}

INTERPOSE(int, pthread_getattr_np, unsigned long thread, void *attributes)
{
    in_getattr = kept_by_libc = true;
    __typeof__(fake_pthread_getattr_np) *get = dlsym(RTLD_NEXT, "pthread_getattr_np");
    int rc = get(thread, attributes);
    in_getattr = kept_by_libc = false;
    return rc;
}

INTERPOSE(void *, dlopen, const char *name, int flags)
{
    kept_by_libc = true;
    void *library = fails(CALL_dlopen) ? NULL : REAL(dlopen)(name, flags);
    if (!library)
        while (dlerror())
            continue;
    kept_by_libc = false;
    return library;
}

INTERPOSE(void *, newlocale, int categories, const char *name, void *base)
{
    kept_by_libc = true;
    __typeof__(fake_newlocale) *create = dlsym(RTLD_NEXT, "newlocale");
    void *locale = create(categories, name, base);
    kept_by_libc = false;
    return locale;
}

/* The first call loads the locale's converters. */
INTERPOSE(size_t, mbrtowc, void *character, const char *text, size_t size, void *state)
{
    kept_by_libc = true;
    __typeof__(fake_mbrtowc) *convert = dlsym(RTLD_NEXT, "mbrtowc");
    size_t length = convert(character, text, size, state);
    kept_by_libc = false;
    return length;
}

/* Linux frees the descriptor even when it reports an error. */
INTERPOSE(int, close, int fd)
{
    int rc = REAL(close)(fd);
    return fails(CALL_close) ? -1 : rc;
}

static int refuse_about(int fd, bool asks_whose_it_is)
{
    if (asks_whose_it_is && fd >= 0 && fd < MOST_FDS)
        disowned[fd] = true;
    return -1;
}

INTERPOSE(off_t, lseek, int fd, off_t offset, int whence)
{
    return fails(CALL_lseek) ? refuse_about(fd, whence == SEEK_CUR)
                             : REAL(lseek)(fd, offset, whence);
}

INTERPOSE(int, getsockopt, int fd, int level, int option, void *value, socklen_t *size)
{
    return fails(CALL_getsockopt) ? refuse_about(fd, option == SO_COOKIE)
                                  : REAL(getsockopt)(fd, level, option, value, size);
}

/* How often the library looks for a reply that has not come is chance, so that does not count. */
INTERPOSE(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0) {
        errno = EAGAIN;
        return -1;
    }
    return fails(CALL_recvmsg) ? -1 : REAL(recvmsg)(fd, message, flags);
}

static bool is_outside(const char *path)
{
    bool outside = path[0] == '/' && strncmp(path, own_folder, strlen(own_folder)) != 0;
    if (outside)
        errno = ENOENT;
    return outside;
}

INTERPOSE(int, connect, int fd, const struct sockaddr_un *address, socklen_t size)
{
    return fails(CALL_connect) || is_outside(address->sun_path) ? -1
                                                                : REAL(connect)(fd, address, size);
}

INTERPOSE(int, mkdir, const char *path, mode_t mode)
{
    return fails(CALL_mkdir) || is_outside(path) ? -1 : REAL(mkdir)(path, mode);
}
