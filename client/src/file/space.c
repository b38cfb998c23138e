#include "client/src/file/space.h"

#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "client/src/base/lock.h"

/* A program cannot write this much before every reader has noticed a deletion. */
#define AMPLE_BYTES (4 * GIB)
#define SPARE_DIVISOR 16 /* of the free bytes */
#define MEASURE_INTERVAL (10 * MILLISECOND)
#define REMEMBERED_DEVICES 7

/* Under the library's lock. */
static struct measure {
    uint64_t device, spare_bytes;
    int64_t taken_at;
} measures[REMEMBERED_DEVICES];

static uint64_t measure_spare_bytes(int fd)
{
    struct statfs found;
    /* A file system with no limit has no blocks to count. */
    if (fstatfs(fd, &found) || found.f_blocks == 0 || found.f_flags & ST_RDONLY)
        return UINT64_MAX;
    uint64_t free_bytes = (uint64_t)found.f_bavail * (uint64_t)found.f_frsize;
    return free_bytes >= AMPLE_BYTES ? UINT64_MAX : free_bytes / SPARE_DIVISOR;
}

bool space_can_spare(int fd, const struct stamp *stamp, unsigned traits, size_t n_files)
{
    if (!(traits & FS_OWN_CLOCK)) /* asking a file server would take a round trip */
        return true;
    struct measure *remembered = &measures[stamp->device % REMEMBERED_DEVICES];
    int64_t now = monotonic_ns();
    library_lock();
    struct measure measure = *remembered;
    library_unlock();
    if (measure.device != stamp->device || now - measure.taken_at > MEASURE_INTERVAL) {
        measure = (struct measure){stamp->device, measure_spare_bytes(fd), now};
        library_lock();
        *remembered = measure;
        library_unlock();
    }
    return stamp->size <= measure.spare_bytes / n_files;
}
