/* A filter plugin that leaves data as it is. When it decodes, its parameter says how to misbehave.
 */
#include <H5PLextern.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "proto/util/base.h"

#define FILTER_ID 400 /* in the range that is set aside for tests */
#define SLOW_TIME (20 * MILLISECOND)

enum fault {
    CRASH = 1,
    BE_SLOW,
    REACH_OUT, /* the data becomes the errno of each attempt to leave the process */
    TELL,      /* a line in the log for each chunk */
    USE_STACK,
    BE_VERY_SLOW,
};

static int error_of(long result)
{
    return result < 0 ? errno : 0;
}

/* None of them does any harm if it succeeds. */
static void reach_out(int *errors)
{
    pid_t daemon = (pid_t)errors[0];
    *errors++ = error_of(open("/dev/null", O_RDONLY | O_CLOEXEC));
    *errors++ = error_of(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    *errors++ = error_of(kill(daemon, 0));
    *errors++ = error_of(syscall(SYS_tgkill, daemon, daemon, 0));
    *errors++ = error_of(ptrace(PTRACE_PEEKUSER, daemon, 0, 0));
    *errors++ = error_of(process_vm_readv(daemon, NULL, 0, NULL, 0, 0));
    *errors++ = error_of(execl("/", "/", NULL));
    *errors++ = error_of(prlimit(daemon, RLIMIT_NOFILE, NULL, &(struct rlimit){0}));
    *errors++ = error_of(flock(STDIN_FILENO, LOCK_UN));
    *errors++ = error_of(fcntl(STDIN_FILENO, F_SETOWN, 0));
    *errors = error_of(prctl(PR_SET_DUMPABLE, 1));
}

__attribute__((noinline)) static void use_stack(void)
{
    volatile char deep[2 * MIB];
    for (size_t i = sizeof deep; i > 0; i -= KIB)
        deep[i - 1] = 0;
}

static size_t filter(unsigned flags, size_t n_parameters, const unsigned parameters[], size_t size,
                     size_t *room, void **buffer) /* NOLINT(readability-non-const-parameter) */
{
    (void)room;
    unsigned fault = flags & H5Z_FLAG_REVERSE && n_parameters > 0 ? parameters[0] : 0;
    if (fault == CRASH) {
        signal(SIGSEGV, SIG_DFL); /* or a sanitizer would report it */
        raise(SIGSEGV);
    }
    if (fault == REACH_OUT)
        reach_out(*buffer);
    if (fault == TELL)
        fputs("a chunk is decoded\n", stderr);
    if (fault == USE_STACK)
        use_stack();
    int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (fault == BE_SLOW ? SLOW_TIME : 3 * SECOND);
    while ((fault == BE_SLOW || fault == BE_VERY_SLOW) && clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
        continue;
    return size;
}

H5PL_type_t H5PLget_plugin_type(void)
{
    return H5PL_TYPE_FILTER;
}

const void *H5PLget_plugin_info(void)
{
    static const H5Z_class2_t description = {.version = H5Z_CLASS_T_VERS,
                                             .id = FILTER_ID,
                                             .encoder_present = 1,
                                             .decoder_present = 1,
                                             .name = "faulty",
                                             .filter = filter};
    return &description;
}
