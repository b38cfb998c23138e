/* This file must not include string.h, even through base.h, which may define memset inline. */
#include "server/worker/hdf5/fast_open.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/worker/runtime/interpose.h"

/* Each file's metadata cache has a hash table of this size, and few of its slots are ever used. */
#define CACHE_TABLE_BYTES (sizeof(void *) << 16)
/* Smaller buffers come from the heap, so that one read reuses the pages of the one before. */
#define HEAP_BUFFER_BYTES (8 << 20)

static bool opening;

void fast_open_begin(void)
{
    /* mmap the tables: freed in the heap, they would leave holes that the memory limit misses. */
    mallopt(M_MMAP_THRESHOLD, CACHE_TABLE_BYTES);
    opening = true;
}

void fast_open_end(void)
{
    opening = false;
    mallopt(M_MMAP_THRESHOLD, HEAP_BUFFER_BYTES);
}

/* libhdf5 lists its open files to notice one that is opened twice, and scans that list at every
 * open and close. This worker's driver never finds two files equal, so the list can stay empty. */
INTERPOSED int H5F__sfile_add(void *file);
int H5F__sfile_add(void *file)
{
    (void)file;
    return 0;
}

INTERPOSED int H5F__sfile_remove(void *file) __attribute__((alias("H5F__sfile_add")));

INTERPOSED void *H5F__sfile_search(void *file);
void *H5F__sfile_search(void *file)
{
    (void)file;
    return NULL;
}

#ifndef H5C_SANITIZED

/* glibc's memset, called through a volatile pointer so that the compiler cannot substitute ours. */
void *memset_chk(void *memory, int byte, size_t size, size_t room) __asm__("__memset_chk");
static __typeof__(memset_chk) *volatile checked_memset = memset_chk;

/* Zeroes private memory by handing its whole pages back, so that they cost nothing until used. */
static bool zero_lazily(char *memory, size_t size)
{
    size_t page = (size_t)getpagesize();
    size_t head = -(uintptr_t)memory % page, tail = ((uintptr_t)memory + size) % page;
    if (madvise(memory + head, size - head - tail, MADV_DONTNEED))
        return false;
    checked_memset(memory, 0, head, head);
    checked_memset(memory + size - tail, 0, tail, tail);
    return true;
}

INTERPOSED void *memset(void *memory, int byte, size_t size);
void *memset(void *memory, int byte, size_t size)
{
    if (size >= CACHE_TABLE_BYTES && byte == 0 && opening && zero_lazily(memory, size))
        return memory;
    return checked_memset(memory, byte, size, size);
}

#endif
