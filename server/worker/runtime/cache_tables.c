/* This file must not include string.h, even through base.h, which may define memset inline. */
#include "server/worker/runtime/cache_tables.h"

#include <sys/mman.h>
#include <unistd.h>

#include "server/worker/runtime/interpose.h"

#define SLOTS_BYTES                                                                                \
    (sizeof(void *) << 16)          /* an address picks the slot at that offset, modulo this */
#define MOST_OTHER_BYTES (64 << 10) /* the struct's fields before and after the slots */
#define USUAL_SLOTS_OFFSET 256
#define SMALLEST_PAGE_BYTES 4096
#define MOST_NOTED 8

/* The start of a table's pages. */
struct table_head {
    size_t size;    /* of those pages */
    uintptr_t mark; /* lies where malloc has a size, so that no other memory has it */
    char bytes[];
};

/* The pages of a table that one file has used, as offsets. */
struct page_list {
    size_t count, offsets[MOST_NOTED];
};

static char *next, *end; /* tables that are mapped and not given out */
static size_t struct_size, stride;
static struct table_head *latest; /* that of the H5Fopen under way */
static bool is_armed;
static struct page_list last_used, used_before;
static size_t n_prepared;

void cache_tables_expect(bool is_expected)
{
    is_armed = is_expected;
    latest = NULL;
}

static bool has_page(const struct page_list *list, size_t offset)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->offsets[i] == offset)
            return true;
    return false;
}

void cache_tables_note_use(uint64_t address)
{
    size_t offset = (address % SLOTS_BYTES + USUAL_SLOTS_OFFSET) & -(size_t)SMALLEST_PAGE_BYTES;
    if (offset > 0 && last_used.count < MOST_NOTED && !has_page(&last_used, offset))
        last_used.offsets[last_used.count++] = offset;
}

static bool map_next(void)
{
    if (next != end)
        return true;
    char *mapped = mmap(NULL, TABLES_PER_MAPPING * stride, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return false;
    next = mapped;
    end = mapped + TABLES_PER_MAPPING * stride;
    return true;
}

/* Every file needs both ends, and files that are read together mostly have the same layout. */
bool cache_tables_prepare(void)
{
    while (stride > 0 && n_prepared < 2 + last_used.count && map_next()) {
        size_t i = n_prepared++;
        size_t offset = i == 0 ? 0 : i == 1 ? struct_size : last_used.offsets[i - 2];
        if (i < 2 || has_page(&used_before, offset)) {
            ((volatile char *)next)[offset] = 0;
            return true;
        }
    }
    return false;
}

#ifndef H5C_SANITIZED

/* The cache is made before the file is read, so no file can pass its own data off as the table. */
void *cache_table_allocate(size_t size)
{
    if (size < SLOTS_BYTES || size > SLOTS_BYTES + MOST_OTHER_BYTES || !is_armed ||
        (struct_size && size != struct_size))
        return NULL;
    is_armed = false;
    struct_size = size;
    stride = (sizeof *latest + size + (size_t)getpagesize() - 1) & -(size_t)getpagesize();
    if (!map_next())
        return NULL;
    latest = (struct table_head *)next;
    *latest = (struct table_head){stride, ~(uintptr_t)latest};
    next += stride;
    used_before = last_used;
    last_used.count = n_prepared = 0;
    return latest->bytes;
}

bool cache_table_free(void *memory)
{
    if ((uintptr_t)memory % SMALLEST_PAGE_BYTES != sizeof(struct table_head))
        return false;
    struct table_head *head = (struct table_head *)memory - 1;
    if (head->mark != ~(uintptr_t)head)
        return false;
    latest = head == latest ? NULL : latest;
    munmap(head, head->size);
    return true;
}

/* glibc's memset, called through a volatile pointer so that the compiler cannot substitute ours. */
void *memset_chk(void *memory, int byte, size_t size, size_t room) __asm__("__memset_chk");
static __typeof__(memset_chk) *volatile checked_memset = memset_chk;

/* libhdf5 clears the new struct and then its slots, and both are clear already. */
INTERPOSED void *memset(void *memory, int byte, size_t size);
void *memset(void *memory, int byte, size_t size)
{
    bool is_table = size >= SLOTS_BYTES && byte == 0 && latest &&
                    (uintptr_t)memory - (uintptr_t)latest->bytes <= struct_size - SLOTS_BYTES;
    return is_table ? memory : checked_memset(memory, byte, size, size);
}

#endif
