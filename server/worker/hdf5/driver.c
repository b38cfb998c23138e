#include "server/worker/hdf5/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/cache_tables.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/memory_limit.h"

#define PAGE_BYTES (4 * KIB)
#define KEPT_PAGES 4
#define FLUSHED_WHOLE_BYTES MIB /* a larger file may have too many dirty pages to wait for */
#define LARGE_BLOCK_BYTES (32 * KIB)
/* A disk file's name is this prefix and its index. No real file can have such a path. */
#define NAME_PREFIX "/dev/null/"

struct driver_file {
    H5FD_t base;
    struct disk_file *disk;
};

/* The disk files of the H5Fopen under way. They are not in the property list, because linked files
 * inherit that list and would silently read their parent's bytes. */
static struct opening {
    struct disk_file *first, *others;
    size_t n_others;
} opening;
static struct recording *active_recording;

/* libhdf5 reads an object's header, index and heap separately, though they are mostly adjacent. */
static struct metadata_page {
    const struct disk_file *disk;
    uint64_t offset;
    size_t size;
    char bytes[PAGE_BYTES];
} pages[KEPT_PAGES];

static struct disk_file *disk_file_of(const H5FD_t *file)
{
    return ((const struct driver_file *)file)->disk;
}

static ssize_t read_from_kernel(const struct disk_file *disk, void *buffer, size_t size,
                                uint64_t offset)
{
    size_t done = 0;
    if (disk->is_cacheable && !disk->is_flushed)
        flush_mapped_writes(disk->fd, offset, size);
    while (done < size) {
        ssize_t n = TEMP_FAILURE_RETRY(
            pread(disk->fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (n < 0)
            return failure_for_errno(errno);
        if (n == 0)
            break;
        done += (size_t)n;
    }
    return (ssize_t)done;
}

/* Use only for a settled file: nothing invalidates a page when the file changes. */
static ssize_t read_through_pages(const struct disk_file *disk, void *buffer, size_t size,
                                  uint64_t offset)
{
    static unsigned n_loads;
    struct metadata_page *page = pages;
    while (page < pages + KEPT_PAGES && (page->disk != disk || offset < page->offset ||
                                         offset + size > page->offset + page->size))
        page++;
    if (page == pages + KEPT_PAGES) {
        page = &pages[n_loads++ % KEPT_PAGES];
        ssize_t n =
            read_from_kernel(disk, page->bytes, MIN(PAGE_BYTES, disk->size - offset), offset);
        page->disk = disk;
        page->offset = offset;
        page->size = (size_t)MAX(n, 0);
        if (n < 0)
            return n;
    }
    size = MIN(size, page->offset + page->size - offset);
    memcpy(buffer, page->bytes + (offset - page->offset), size);
    return (ssize_t)size;
}

ssize_t disk_file_read(const struct disk_file *disk, void *buffer, size_t size, uint64_t offset)
{
    bool is_paged = disk->is_cacheable && size <= PAGE_BYTES && offset < disk->size;
    return (is_paged ? read_through_pages : read_from_kernel)(disk, buffer, size, offset);
}

void disk_file_set_cacheable(struct disk_file *disk, bool is_cacheable)
{
    for (size_t i = 0; i < KEPT_PAGES; i++)
        pages[i].disk = pages[i].disk == disk ? NULL : pages[i].disk;
    disk->is_cacheable = is_cacheable;
    disk->is_flushed = is_cacheable && disk->size <= FLUSHED_WHOLE_BYTES;
    if (disk->is_flushed)
        flush_mapped_writes(disk->fd, 0, disk->size);
}

static struct disk_file *disk_file_named(const char *name)
{
    if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
        return NULL;
    char *end;
    size_t number = strtoul(name + strlen(NAME_PREFIX), &end, 10);
    if (*end || number > opening.n_others)
        return NULL;
    return number == 0 ? opening.first : &opening.others[number - 1];
}

static H5FD_t *on_open(const char *name, unsigned flags, hid_t access, haddr_t max_address)
{
    (void)flags, (void)access, (void)max_address;
    struct disk_file *disk = disk_file_named(name);
    if (!disk)
        return NULL;
    struct driver_file *file = memory_require(calloc(1, sizeof *file));
    file->disk = disk;
    return &file->base;
}

static herr_t on_close(H5FD_t *file)
{
    free(file);
    return 0;
}

/* No two opens compare equal, or libhdf5 would reuse an old version's caches for a new one. */
static int on_compare(const H5FD_t *a, const H5FD_t *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* Asks for no sieve buffer and no accumulator, so that libhdf5's reads arrive unchanged. */
static herr_t on_query(const H5FD_t *file, unsigned long *features)
{
    (void)file;
    *features = H5FD_FEAT_SUPPORTS_SWMR_IO;
    return 0;
}

static haddr_t on_get_allocated(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return disk_file_of(file)->allocated;
}

static herr_t on_set_allocated(H5FD_t *file, H5FD_mem_t type, haddr_t end)
{
    (void)type;
    disk_file_of(file)->allocated = end;
    return 0;
}

static haddr_t on_get_size(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return disk_file_of(file)->size;
}

static void note_metadata(struct metadata_traffic *traffic, struct file_span block)
{
    traffic->bytes += block.size;
    cache_tables_note_use(block.offset);
    if (block.size < LARGE_BLOCK_BYTES)
        return;
    for (size_t i = 0; i < NOTED_LARGE_BLOCKS; i++)
        if (traffic->large_blocks[i].offset == block.offset)
            return;
    traffic->large_blocks[traffic->n_large_blocks_seen++ % NOTED_LARGE_BLOCKS] = block;
}

static herr_t on_read(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                      void *buffer)
{
    (void)transfer;
    struct disk_file *disk = disk_file_of(file);
    bool raw = type == H5FD_MEM_DRAW;
    heartbeat_note_read(raw, size, disk->size);
    if (raw && active_recording) {
        active_recording->n_reads++;
        active_recording->last = (struct file_span){offset, size};
        return 0;
    }
    if ((raw || type == H5FD_MEM_LHEAP) && disk->refuses_large_heaps && size > LARGE_BLOCK_BYTES)
        return -1;
    bool addressable = size <= INT64_MAX && offset <= INT64_MAX - size;
    ssize_t n =
        addressable ? (raw ? read_from_kernel : disk_file_read)(disk, buffer, size, offset) : 0;
    if (n < 0)
        return -1;
    /* libhdf5 reads headers speculatively, past what a SWMR writer may have written so far. */
    if ((size_t)n < size && (raw || !disk->swmr)) {
        failure(H5C_ERR_CORRUPT, "truncated: %zu bytes at offset %ju lie past the end of the file",
                size, (uintmax_t)offset);
        return -1;
    }
    memset((char *)buffer + n, 0, size - (size_t)n);
    if (disk->is_logged && !(raw && disk->log.skips_raw_data))
        read_log_add(&disk->log, buffer, size, offset);
    if (!raw)
        note_metadata(&disk->traffic, (struct file_span){offset, size});
    return 0;
}

static herr_t on_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                       const void *buffer)
{
    (void)file, (void)type, (void)transfer, (void)offset, (void)size, (void)buffer;
    return -1;
}

/* Without this callback, libhdf5 would skip its check that no writer has marked the file. */
static herr_t on_lock(H5FD_t *file, hbool_t exclusive)
{
    (void)file, (void)exclusive;
    return 0;
}

bool driver_install(hid_t access)
{
    static const H5FD_class_t driver = {
        DRIVER_IDENTITY,
        .maxaddr = INT64_MAX,
        .fc_degree = H5F_CLOSE_WEAK,
        .open = on_open,
        .close = on_close,
        .cmp = on_compare,
        .query = on_query,
        .get_eoa = on_get_allocated,
        .set_eoa = on_set_allocated,
        .get_eof = on_get_size,
        .read = on_read,
        .write = on_write,
        .lock = on_lock,
        .fl_map = H5FD_FLMAP_DICHOTOMY,
    };
    return H5Pset_driver(access, H5FDregister(&driver), NULL) >= 0;
}

/* Like H5Pset_fapl_split, but every member that a file may ask for gets this driver. */
static herr_t set_split(hid_t outer, hid_t inner)
{
    H5FD_mem_t map[H5FD_MEM_NTYPES];
    hid_t lists[H5FD_MEM_NTYPES];
    const char *names[H5FD_MEM_NTYPES];
    haddr_t starts[H5FD_MEM_NTYPES];
    for (H5FD_mem_t kind = H5FD_MEM_DEFAULT; kind < H5FD_MEM_NTYPES; kind++) {
        bool raw = kind == H5FD_MEM_DRAW || kind == H5FD_MEM_GHEAP;
        map[kind] = raw ? H5FD_MEM_DRAW : H5FD_MEM_SUPER;
        lists[kind] = inner;
        names[kind] = raw ? "%s1" : "%s0";
        starts[kind] = raw ? HADDR_MAX / 2 : 0;
    }
    return H5Pset_fapl_multi(outer, map, lists, names, starts, false);
}

hid_t driver_multi_file(hid_t access, enum multi_file multi_file)
{
    hid_t outer = H5Pcopy(access);
    /* With no size given, libhdf5 finds it from the first member. */
    herr_t rc = multi_file == FAMILY_FILES ? H5Pset_fapl_family(outer, H5F_FAMILY_DEFAULT, access)
                                           : set_split(outer, access);
    return rc < 0 ? H5I_INVALID_HID : outer;
}

hid_t driver_open(struct disk_file *first, struct disk_file *others, size_t n_others,
                  enum multi_file multi_file, hid_t access)
{
    static const char *const names[] = {[SINGLE_FILE] = NAME_PREFIX "0",
                                        [FAMILY_FILES] = NAME_PREFIX "%d",
                                        [SPLIT_FILES] = NAME_PREFIX};
    opening = (struct opening){first, others, n_others};
    cache_tables_expect(true);
    hid_t file =
        H5Fopen(names[multi_file], H5F_ACC_RDONLY | (first->swmr ? H5F_ACC_SWMR_READ : 0), access);
    cache_tables_expect(false);
    opening = (struct opening){0};
    return file;
}

void driver_record(struct recording *recording)
{
    active_recording = recording;
}
