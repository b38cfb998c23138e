#include "server/worker/writers.h"

#include <string.h>

#include "proto/model/signature.h"
#include "proto/rpc/message.h"
#include "server/worker/failure.h"
#include "server/worker/locks.h"

#define MOST_CLOCK_SKEW (3600 * SECOND)

enum {
    VERSION_AT = 8,
    FLAGS_AT = 11,
    FLAGS_BEFORE_VERSION_2_AT = 20,
};

enum {
    FLAG_WRITE = 1,
    FLAG_SWMR = 4,
};

static struct superblock decode(const unsigned char *head, uint64_t offset)
{
    unsigned version = head[VERSION_AT];
    unsigned flags = head[version < 2 ? FLAGS_BEFORE_VERSION_2_AT : FLAGS_AT];
    bool binding = version >= 3;
    flags &= FLAG_WRITE | (binding ? FLAG_SWMR : 0);
    return (struct superblock){.offset = offset,
                               .marked = flags != 0,
                               .swmr = flags == (FLAG_WRITE | FLAG_SWMR),
                               .mark_is_binding = binding};
}

int superblock_probe(const struct source *source, struct superblock *superblock)
{
    for (uint64_t at = 0; at < source->size; at = next_signature_offset(at)) {
        unsigned char head[FLAGS_BEFORE_VERSION_2_AT + 1] = {0};
        ssize_t n = source_read(source, head, sizeof head, at);
        if (n < 0)
            return (int)n;
        if (memcmp(head, HDF5_SIGNATURE, strlen(HDF5_SIGNATURE)) == 0) {
            *superblock = decode(head, at);
            return H5C_OK;
        }
    }
    return fail(H5C_ERR_NOT_HDF5, source->size ? "it has no HDF5 signature" : "it is empty");
}

/* A writer's mark is a write, so one that is still running here has left an mtime since boot. */
static bool predates_boot(const struct stamp *stamp)
{
    int64_t age = (int64_t)((uint64_t)clock_ns(CLOCK_REALTIME) - stamp->mtime);
    return age > clock_ns(CLOCK_BOOTTIME) + MOST_CLOCK_SKEW;
}

/* For a mark that libhdf5 would overlook, with no lock in sight. Old files and crashes leave one.
 */
static int check_unlocked_mark(int fd, const struct claim *claim)
{
    if (claim->age < STAMP_SETTLE_TIME)
        return fail(STATUS_UNSETTLED, "it is marked as open for writing, and has just changed");
    if (locks_are_all_visible(claim) || predates_boot(&claim->stamp))
        return H5C_OK;
    switch (locks_probe_for_writer(fd)) {
    case WRITER_ABSENT:
        return H5C_OK;
    case WRITER_PRESENT:
        return fail(H5C_ERR_BUSY, "a writer has the file open");
    default:
        return fail(claim->is_bare ? H5C_ERR_BUSY : STATUS_MAYBE_BUSY,
                    "it is marked as open for writing, and a writer outside the daemon's PID "
                    "namespace may have it; if none does, h5clear -s removes the mark");
    }
}

int writers_check(const struct superblock *superblock, int fd, const struct claim *claim)
{
    if (superblock->swmr)
        return H5C_OK;
    if (locks_find_writer(fd, claim, superblock->marked))
        return fail(H5C_ERR_BUSY, "it is locked for writing");
    if (superblock->marked && superblock->mark_is_binding)
        return fail(H5C_ERR_BUSY, "it is marked as open for writing; if its writer has crashed, "
                                  "h5clear -s removes the mark");
    bool may_have_writer = superblock->marked && !(claim->traits & FS_IMAGE);
    return may_have_writer ? check_unlocked_mark(fd, claim) : H5C_OK;
}
