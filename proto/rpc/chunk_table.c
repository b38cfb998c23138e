#include "proto/rpc/chunk_table.h"

#include <sys/resource.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define INDEX_BYTES_PER_SLOT (sizeof(struct chunk_slot) + 2 * sizeof(uint64_t))
#define MOST_CANDIDATES 16 /* chunks in use that one search for room looks at */
#define LARGEST_SHARE 2    /* one chunk takes at most half of the limit */

/* A refusal is a tag of the key, how often the chunk was missed, and the clock at the first miss.
 */
#define REFUSAL_TAG (~UINT64_C(0) << 34)
#define REFUSAL_COUNT_SHIFT 32
#define MOST_MISSES 3

/*
 * A chunk of more pages than this starts in the middle of its first. AMD's processors copy three
 * times slower if the target is a few bytes further into its page, as large results of malloc are.
 */
#define MOST_UNSHIFTED_PAGES 8
#define SHIFT_BYTES (CHUNK_PAGE_BYTES / 2)

static uint64_t pages_for(size_t size)
{
    return divide_up(size + (size > MOST_UNSHIFTED_PAGES * CHUNK_PAGE_BYTES ? SHIFT_BYTES : 0),
                     CHUNK_PAGE_BYTES);
}

static uint64_t start_in(struct page_range pages)
{
    return pages.first * CHUNK_PAGE_BYTES + (pages.count > MOST_UNSHIFTED_PAGES ? SHIFT_BYTES : 0);
}

struct chunk_origin chunk_origin_of(const struct stamp *stamp)
{
    uint64_t file[] = {stamp->device, stamp->inode};
    uint64_t version[] = {stamp->size, stamp->mtime, stamp->ctime};
    return (struct chunk_origin){(uint32_t)XXH3_64bits(file, sizeof file),
                                 (uint32_t)XXH3_64bits(version, sizeof version)};
}

size_t chunk_index_bytes(size_t n_slots)
{
    return (1 + divide_up(n_slots * INDEX_BYTES_PER_SLOT, CHUNK_PAGE_BYTES)) * CHUNK_PAGE_BYTES;
}

struct chunk_table chunk_table_at(int fd, void *index, size_t index_bytes)
{
    size_t n_slots = (index_bytes - CHUNK_PAGE_BYTES) / INDEX_BYTES_PER_SLOT / CHUNK_SLOTS_PER_SET *
                     CHUNK_SLOTS_PER_SET;
    struct chunk_slot *slots = (void *)((char *)index + CHUNK_PAGE_BYTES);
    return (struct chunk_table){fd, n_slots, index, slots, (void *)(slots + n_slots)};
}

static uint64_t key_half(const struct chunk_key *key, size_t which)
{
    uint64_t half;
    memcpy(&half, key->record.bytes + which * sizeof half, sizeof half);
    return half;
}

static struct chunk_slot *set_of(const struct chunk_table *table, const struct chunk_key *key)
{
    return table->slots +
           key_half(key, 0) % (table->n_slots / CHUNK_SLOTS_PER_SET) * CHUNK_SLOTS_PER_SET;
}

static XXH128_hash_t check_of(const struct chunk_key *key, uint64_t extent)
{
    return XXH3_128bits_withSeed(key->record.bytes, sizeof key->record.bytes, extent);
}

static struct chunk_slot *find(const struct chunk_table *table, const struct chunk_key *key,
                               uint64_t *extent)
{
    struct chunk_slot *set = set_of(table, key);
    for (struct chunk_slot *slot = set; slot < set + CHUNK_SLOTS_PER_SET; slot++) {
        *extent = slot->extent;
        if (!(*extent & EXTENT_IS_WRITTEN) || slot->version != key->origin.version)
            continue;
        XXH128_hash_t check = check_of(key, *extent);
        if (slot->check == check.low64 && slot->second_check == (uint32_t)check.high64)
            return slot;
    }
    return NULL;
}

bool chunk_table_has(const struct chunk_table *table, const struct chunk_key *key)
{
    return find(table, key, &(uint64_t){0});
}

/* Stores only what differs, so that readers who hit share the cache line. */
static void note(_Atomic uint32_t *word, uint32_t value)
{
    if (atomic_load_explicit(word, memory_order_relaxed) != value)
        atomic_store_explicit(word, value, memory_order_relaxed);
}

bool chunk_table_read(const struct chunk_table *table, const struct chunk_key *key, char *to,
                      size_t offset, size_t size)
{
    uint64_t extent = 0;
    struct chunk_slot *slot = find(table, key, &extent);
    struct page_range pages = extent_pages(extent);
    uint64_t start = start_in(pages) + offset;
    if (!slot || start + size > (pages.first + pages.count) * CHUNK_PAGE_BYTES ||
        pread(table->fd, to, size, (off_t)start) != (ssize_t)size)
        return false;
    uint32_t now = table->header->clock;
    note(&slot->used_at, now);
    note(&table->header->hit_at, now);
    note(&table->header->is_in_use, true);
    __sync_synchronize(); /* the copy comes first */
    return slot->extent == extent;
}

void chunk_table_free_pages(const struct chunk_table *table, struct page_range pages)
{
    if (pages.count > 0 && pages.first * CHUNK_PAGE_BYTES >= chunk_index_bytes(table->n_slots))
        fallocate(table->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(pages.first * CHUNK_PAGE_BYTES), (off_t)(pages.count * CHUNK_PAGE_BYTES));
}

bool chunk_table_remove(const struct chunk_table *table, struct chunk_slot *slot, uint64_t extent)
{
    if (!atomic_compare_exchange_strong(&slot->extent, &extent, 0))
        return false;
    chunk_table_free_pages(table, extent_pages(extent));
    table->header->n_pages -= (int64_t)extent_pages(extent).count;
    return true;
}

static struct chunk_slot *empty_slot(const struct chunk_table *table, const struct chunk_key *key)
{
    struct chunk_slot *set = set_of(table, key);
    for (struct chunk_slot *slot = set; slot < set + CHUNK_SLOTS_PER_SET; slot++)
        if (!slot->extent)
            return slot;
    return NULL;
}

static bool has_pages_for(const struct chunk_table *table, int64_t n_pages)
{
    int64_t limit = table->header->limit;
    return limit >= n_pages && table->header->n_pages <= limit - n_pages;
}

static bool evict_if_unused(const struct chunk_table *table, struct chunk_slot *slot,
                            uint32_t since)
{
    uint64_t extent = slot->extent;
    return extent && !(extent & EXTENT_IS_PATH) && clock_is_before(slot->used_at, since) &&
           chunk_table_remove(table, slot, extent);
}

/* Evicts chunks that have not been used since then, until the newcomer fits. */
static void make_room(const struct chunk_table *table, const struct chunk_key *key, int64_t n_pages,
                      uint32_t since, uint64_t *n_evicted)
{
    struct chunk_slot *set = set_of(table, key);
    for (size_t i = 0; i < CHUNK_SLOTS_PER_SET && !empty_slot(table, key); i++)
        *n_evicted += evict_if_unused(table, &set[i], since);
    size_t start = table->header->hand, i = 0, n_slots = table->n_slots;
    for (size_t n_kept = 0;
         i < n_slots && n_kept < MOST_CANDIDATES && !has_pages_for(table, n_pages); i++) {
        struct chunk_slot *slot = &table->slots[(start + i) % n_slots];
        if (evict_if_unused(table, slot, since))
            ++*n_evicted;
        else
            n_kept += slot->extent != 0;
    }
    table->header->hand = (uint32_t)((start + i) % MAX(n_slots, 1));
}

bool chunk_table_admit(const struct chunk_table *table, const struct chunk_key *key, size_t size,
                       enum admission admission, uint64_t *n_evicted)
{
    struct chunk_header *header = table->header;
    int64_t n_pages = (int64_t)pages_for(size);
    if (n_pages >> EXTENT_LENGTH_BITS || n_pages > header->limit / LARGEST_SHARE)
        return false;
    note(&header->is_in_use, true);
    uint32_t now = ++header->clock;
    _Atomic uint64_t *refusal = &table->refusals[key_half(key, 1) % (2 * table->n_slots)];
    uint64_t tag = key_half(key, 0) & REFUSAL_TAG, before = *refusal;
    bool was_seen = (before & REFUSAL_TAG) == tag;
    uint64_t n_misses = was_seen ? (before >> REFUSAL_COUNT_SHIFT & MOST_MISSES) + 1 : 1;
    uint32_t since = was_seen ? (uint32_t)before : now;

    /* In shuffled epochs, a chunk can be missed twice between two uses of another, but not thrice.
     * Twice is enough if nothing at all was hit meanwhile. */
    bool is_due = n_misses >= (clock_is_before(header->hit_at, since) ? 2 : MOST_MISSES);
    if (is_due || admission == ADMIT_PATH)
        make_room(table, key, n_pages, since, n_evicted);
    bool is_admitted = (was_seen || admission != ADMIT_IF_SEEN) && empty_slot(table, key) &&
                       has_pages_for(table, n_pages);
    /* If nothing was unused for that long, the count starts again. */
    *refusal = is_admitted ? 0
               : is_due    ? tag | UINT64_C(1) << REFUSAL_COUNT_SHIFT | now
                           : tag | n_misses << REFUSAL_COUNT_SHIFT | since;
    return is_admitted;
}

/* Shared memory counts as a file, and a write beyond that limit would kill the process. */
static bool may_write_up_to(uint64_t page)
{
    struct rlimit limit;
    return page < CHUNK_TABLE_PAGES && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           page * CHUNK_PAGE_BYTES <= limit.rlim_cur;
}

bool chunk_table_put(const struct chunk_table *table, const struct chunk_key *key,
                     struct bytes content, bool is_path)
{
    struct chunk_header *header = table->header;
    struct page_range pages = {.count = pages_for(content.size)};
    pages.first = atomic_fetch_add(&header->next_page, pages.count);
    uint64_t extent =
        (is_path ? EXTENT_IS_PATH : 0) | pages.first << EXTENT_LENGTH_BITS | pages.count;
    struct chunk_slot *slot = empty_slot(table, key);
    if (!slot || pages.first >= CHUNK_TABLE_PAGES || !may_write_up_to(pages.first + pages.count) ||
        pages.first * CHUNK_PAGE_BYTES < chunk_index_bytes(table->n_slots) ||
        !atomic_compare_exchange_strong(&slot->extent, &(uint64_t){0}, extent))
        return false;
    header->n_pages += (int64_t)pages.count;
    XXH128_hash_t check = check_of(key, extent | EXTENT_IS_WRITTEN);
    slot->check = check.low64;
    slot->second_check = (uint32_t)check.high64;
    slot->used_at = header->clock;
    slot->file = key->origin.file;
    slot->version = key->origin.version;
    /* The daemon frees the pages before `first_open` that it has found no slot for. */
    if (pages.first >= header->first_open &&
        pwrite(table->fd, content.data, content.size, (off_t)start_in(pages)) ==
            (ssize_t)content.size &&
        atomic_compare_exchange_strong(&slot->extent, &(uint64_t){extent},
                                       extent | EXTENT_IS_WRITTEN))
        return true;
    if (!chunk_table_remove(table, slot, extent))
        chunk_table_free_pages(table, pages);
    return false;
}
