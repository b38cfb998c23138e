#include "client/src/daemon/tally.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/wire/tally_file.h"

#define LINK_TEXT "/memfd:" TALLY_NAME " (deleted)"

_Static_assert(sizeof(struct tally) <= TALLY_BYTES, "its makers know only that size");

struct tally *job_tally;

/* The path has a process id, which may since have become another program's. */
static void map_if_genuine(void)
{
    const char *path = secure_getenv(TALLY_VARIABLE);
    char text[sizeof LINK_TEXT] = "";
    if (!path || readlink(path, text, sizeof text) != sizeof text - 1 ||
        strcmp(text, LINK_TEXT) != 0)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct stat status;
    void *mapped = fd >= 0 && fstat(fd, &status) == 0 && status.st_size == TALLY_BYTES
                       ? mmap(NULL, sizeof(struct tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    job_tally = mapped == MAP_FAILED ? NULL : mapped;
    fd_close(&fd);
}

void tally_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_if_genuine);
}

void tally_note_example(enum reader_counter reason, const char *path)
{
    struct example *example = job_tally ? &job_tally->examples[reason - SERVED_FOR_REQUEST] : NULL;
    if (example && *path && !example->is_taken && !atomic_exchange(&example->is_taken, true))
        memccpy(example->path, path, '\0', sizeof example->path);
}

struct bytes tally_example(enum reader_counter reason)
{
    const char *path = job_tally->examples[reason - SERVED_FOR_REQUEST].path;
    return (struct bytes){path, strnlen(path, PATH_MAX)};
}
