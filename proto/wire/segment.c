#include "proto/wire/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/util/buffer.h"

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW)

static int create(void)
{
    int fd = memfd_create("h5cached", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return fd < 0 ? -errno : fd;
}

static int seal(int fd, bool filled, int seals)
{
    if (filled && fcntl(fd, F_ADD_SEALS, seals | F_SEAL_SEAL) == 0)
        return fd;
    int rc = -errno;
    close(fd);
    return rc;
}

static int create_filled(struct bytes content, int seals)
{
    int fd = create();
    return fd < 0 ? fd : seal(fd, bytes_write(fd, content) == 0, seals);
}

int segment_from_bytes(struct bytes content)
{
    return create_filled(content, FIXED_SIZE | F_SEAL_WRITE);
}

int segment_revocable(struct bytes content)
{
    int fd = create_filled(content, FIXED_SIZE); /* the kernel punches no hole under a write seal */
    if (fd >= 0)
        fchmod(fd, S_IRUSR); /* or another user could reopen it for writing, through /proc */
    return fd;
}

int segment_reopen(int fd, int access)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int copy = open(link, access | O_CLOEXEC);
    return copy < 0 ? -errno : copy;
}

void segment_revoke(int *fd)
{
    if (*fd >= 0 && pwrite(*fd, &(uint32_t){0}, sizeof(uint32_t), 0) == sizeof(uint32_t))
        fallocate(*fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, lseek(*fd, 0, SEEK_END));
    fd_close(fd);
}

bool segment_is_revoked(struct bytes content)
{
    __sync_synchronize(); /* the caller's copy comes first */
    return *(const volatile uint32_t *)content.data == 0;
}

int segment_writable(size_t size)
{
    int fd = create();
    return fd < 0 ? fd : seal(fd, ftruncate(fd, (off_t)size) == 0, FIXED_SIZE);
}

int segment_growing(size_t size)
{
    int fd = create();
    return fd < 0 ? fd
                  : seal(fd, ftruncate(fd, (off_t)size) == 0 && fchmod(fd, S_IRUSR | S_IWUSR) == 0,
                         F_SEAL_SHRINK);
}

static int map(int fd, size_t size, int needed_seals, int protection, int flags, void **address)
{
    /* Seals first: only shared memory has them, so the fstat cannot wait on a file system. */
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || (seals & needed_seals) != needed_seals || fstat(fd, &status) ||
        (uint64_t)status.st_size < size)
        return -EPROTO;
    void *mapping = mmap(*address, size, protection, flags, fd, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *address = mapping;
    return 0;
}

static int map_to_read(int fd, size_t size, int needed_seals, struct bytes *content)
{
    void *address = NULL;
    int rc = map(fd, size, needed_seals, PROT_READ, MAP_PRIVATE, &address);
    *content = (struct bytes){address, rc ? 0 : size};
    return rc;
}

int segment_map(int fd, size_t size, struct bytes *content)
{
    return map_to_read(fd, size, F_SEAL_SHRINK | F_SEAL_WRITE, content);
}

int segment_map_revocable(int fd, size_t size, struct bytes *content)
{
    return map_to_read(fd, size, F_SEAL_SHRINK, content);
}

void segment_unmap(struct bytes *content)
{
    if (content->data)
        munmap((void *)content->data, content->size);
    *content = (struct bytes){0};
}

int segment_map_writable(int fd, size_t size, void **address)
{
    return map(fd, size, F_SEAL_SHRINK, PROT_READ | PROT_WRITE,
               MAP_SHARED | (*address ? MAP_FIXED : 0), address);
}
