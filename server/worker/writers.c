#include "server/worker/writers.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "proto/message.h"
#include "proto/signature.h"
#include "server/worker/failure.h"

/* The kernel lists this much at one instant. In a longer list, an unlock can hide another's line.
 */
#define LIST_PIECE_BYTES KIB
#define LONG_LIST_SCANS 3

enum {
    VERSION_AT = 8,
    FLAGS_AT = 11,
    FLAGS_BEFORE_VERSION_2_AT = 20,
};

enum {
    FLAG_WRITE = 1,
    FLAG_SWMR = 4,
};

static FILE *lock_list;

void writers_init(void)
{
    lock_list = fopen("/proc/locks", "re");
}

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

static bool lock_is_listed(const struct stamp *stamp)
{
    /* Btrfs and overlays, whose major number is 0, list another device than stat gives. */
    char file[64], line[256];
    if (major(stamp->device) == 0)
        snprintf(file, sizeof file, ":%ju ", (uintmax_t)stamp->inode);
    else
        snprintf(file, sizeof file, " %02x:%02x:%ju ", major(stamp->device), minor(stamp->device),
                 (uintmax_t)stamp->inode);

    for (int scan = 0; scan < LONG_LIST_SCANS; scan++) {
        fflush(lock_list); /* or the rewind might keep what is buffered */
        rewind(lock_list);
        while (fgets(line, sizeof line, lock_list))
            if (strstr(line, file) && strstr(line, " WRITE ") && !strstr(line, "->"))
                return true;
        if (ftell(lock_list) < (long)LIST_PIECE_BYTES)
            break;
    }
    return false;
}

/* NFS turns flock into this kind of lock, so this also sees writers on other hosts. */
static bool has_range_lock(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int writers_check_lock(int fd, const struct stamp *stamp)
{
    if (has_range_lock(fd) || (lock_list && lock_is_listed(stamp)))
        return fail(H5C_ERR_BUSY, "it is locked for writing");
    return H5C_OK;
}

int writers_check_mark(const struct superblock *superblock, int fd, const struct stamp *stamp,
                       bool live)
{
    if (!superblock->marked || superblock->swmr)
        return H5C_OK;
    int rc = writers_check_lock(fd, stamp);
    if (rc)
        return rc;
    if (superblock->mark_is_binding)
        return fail(H5C_ERR_BUSY, "it is marked as open for writing; if its writer has crashed, "
                                  "h5clear -s removes the mark");
    return live ? fail(STATUS_UNSETTLED, "it is marked as open for writing, and has just changed")
                : H5C_OK;
}
