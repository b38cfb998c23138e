#include "server/jobs/known_files.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "proto/util/table.h"
#include "proto/wire/segment.h"

int known_files_create(struct known_files *known, size_t most_slots)
{
    struct rlimit file_size = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &file_size); /* shared memory counts as a file */
    int fd = segment_writable(MIN(most_slots, file_size.rlim_cur));
    int rc = fd < 0 ? fd : known_files_map(known, fd);
    if (rc)
        fd_close(&fd);
    return rc ? rc : fd;
}

int known_files_map(struct known_files *known, int fd)
{
    void *counts = NULL;
    off_t size = lseek(fd, 0, SEEK_END);
    int rc = size < 0 ? -errno : segment_map_writable(fd, (size_t)size, &counts);
    *known = (struct known_files){counts, rc ? 0 : (size_t)size};
    return rc;
}

void known_files_deinit(struct known_files *known)
{
    if (known->counts)
        munmap((void *)known->counts, known->n_slots);
    *known = (struct known_files){0};
}

/* The files of a folder mostly have neighbouring inodes, which then touch few pages. */
static _Atomic uint8_t *slot_of(const struct known_files *known, const struct stamp *file)
{
    uint64_t start = hash_bytes(&file->device, sizeof file->device);
    return &known->counts[(start + file->inode) % known->n_slots];
}

bool known_files_add(const struct known_files *known, const struct stamp *file)
{
    return known->n_slots > 0 && atomic_fetch_add(slot_of(known, file), 1) == 0;
}

void known_files_remove(const struct known_files *known, const struct stamp *file)
{
    if (known->n_slots > 0)
        atomic_fetch_sub(slot_of(known, file), 1);
}
