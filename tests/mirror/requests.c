#include "tests/mirror/requests.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static struct counter {
    char name[24];
    _Atomic uint64_t count;
} unmapped[REQUEST_KINDS] = {
    [REQUEST_LOOKUP] = {.name = "lookup"},     [REQUEST_GETATTR] = {.name = "getattr"},
    [REQUEST_READLINK] = {.name = "readlink"}, [REQUEST_OPEN] = {.name = "open"},
    [REQUEST_READ] = {.name = "read"},         [REQUEST_READDIR] = {.name = "readdir"},
    [REQUEST_STATFS] = {.name = "statfs"},     [REQUEST_XATTR] = {.name = "xattr"},
    [REQUEST_LOCK] = {.name = "lock"},         [REQUEST_RELEASE] = {.name = "release"},
};
static struct counter *counters = unmapped;
static struct timespec delay;

bool requests_start(long delay_microseconds, const char *counts_path)
{
    delay = (struct timespec){delay_microseconds / 1000000, delay_microseconds % 1000000 * 1000};
    /* The usual slack would add 50 microseconds to each wait. Threads inherit this. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    if (!counts_path)
        return true;
    int fd = open(counts_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0)
        return false;
    bool written = write(fd, unmapped, sizeof unmapped) == sizeof unmapped;
    if (written)
        counters = mmap(NULL, sizeof unmapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return written && counters != MAP_FAILED;
}

void request_count(enum request kind)
{
    atomic_fetch_add(&counters[kind].count, 1);
}

void request_round_trip(enum request kind)
{
    request_count(kind);
    if (delay.tv_sec || delay.tv_nsec)
        nanosleep(&delay, NULL);
}
