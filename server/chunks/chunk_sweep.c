#include "server/chunks/chunk_sweep.h"

#include <errno.h>

#define MOST_PATHS_CHECKED 2048 /* in one sweep */
#define BLOCK_BYTES 512

/* A copy of a slot that was in use. */
struct occupant {
    struct chunk_slot *slot; /* NULL once it is removed */
    uint64_t extent;
    struct chunk_origin origin;
    uint32_t age;
};

typedef VECTOR(struct occupant) occupant_vector;

static int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

int chunk_origins_compare(const void *left, const void *right)
{
    const struct chunk_origin *a = left, *b = right;
    return a->file != b->file ? order_of(a->file, b->file) : order_of(a->version, b->version);
}

static int by_page(const void *left, const void *right)
{
    const struct occupant *a = left, *b = right;
    return order_of(extent_pages(a->extent).first, extent_pages(b->extent).first);
}

static int by_file_then_page(const void *left, const void *right)
{
    const struct occupant *a = left, *b = right;
    return a->origin.file != b->origin.file ? order_of(a->origin.file, b->origin.file)
                                            : by_page(a, b);
}

static int oldest_first(const void *left, const void *right)
{
    const struct occupant *a = left, *b = right;
    return order_of(b->age, a->age);
}

static void sort(occupant_vector *all, int (*compare)(const void *, const void *))
{
    if (all->count > 1)
        qsort(all->items, all->count, sizeof *all->items, compare);
}

static void remove_occupant(const struct chunk_table *table, struct occupant *occupant)
{
    if (occupant->slot && chunk_table_remove(table, occupant->slot, occupant->extent))
        occupant->slot = NULL;
}

/* Lists the slots in use, and corrects the count of pages, which a killed reader leaves wrong. */
static void list_occupants(const struct chunk_table *table, occupant_vector *all)
{
    struct chunk_header *header = table->header;
    uint64_t counted = (uint64_t)header->n_pages, found = 0;
    for (struct chunk_slot *slot = table->slots; slot < table->slots + table->n_slots; slot++) {
        uint64_t extent = slot->extent;
        if (!extent)
            continue;
        uint32_t used_at = slot->used_at;
        vector_push(all, (struct occupant){
                             slot, extent, {slot->file, slot->version}, header->clock - used_at});
        found += extent_pages(extent).count;
    }
    atomic_fetch_add(&header->n_pages, (int64_t)(found - counted));
}

static bool path_has_changed(const struct chunk_table *table, const struct occupant *occupant)
{
    struct path_note note = {0};
    struct file_status status;
    off_t offset = (off_t)(extent_pages(occupant->extent).first * CHUNK_PAGE_BYTES);
    if (pread(table->fd, &note, sizeof note - 1, offset) < 0 || *note.path != '/')
        return false;
    int error = -stat_path(note.path, STAT_CACHED, &status);
    return error ? error == ENOENT || error == ENOTDIR : !status_matches(&status, &note.stamp);
}

static bool is_dropped(const struct chunk_sweep *sweep, struct chunk_origin origin)
{
    return sweep->n_dropped > 0 &&
           (bsearch(&origin, sweep->dropped, sweep->n_dropped, sizeof origin,
                    chunk_origins_compare) ||
            bsearch(&(struct chunk_origin){origin.file, ANY_VERSION}, sweep->dropped,
                    sweep->n_dropped, sizeof origin, chunk_origins_compare));
}

/* Keeps only the version of a file that was added last, if that is still wanted and current. */
static void sweep_file(const struct chunk_sweep *sweep, const struct chunk_table *table,
                       struct occupant *first, struct occupant *end, bool checks_path)
{
    struct chunk_origin newest = end[-1].origin;
    bool is_gone = is_dropped(sweep, newest), has_chunks = false;
    for (const struct occupant *each = first; each < end; each++) {
        bool is_path = each->extent & EXTENT_IS_PATH;
        if (each->origin.version != newest.version)
            continue;
        has_chunks |= !is_path || extent_pages(each->extent).first >= sweep->next_page;
        is_gone = is_gone || (is_path && checks_path && path_has_changed(table, each));
    }
    for (struct occupant *each = first; each < end; each++)
        if (is_gone || !has_chunks || each->origin.version != newest.version)
            remove_occupant(table, each);
}

static void sweep_files(struct chunk_sweep *sweep, const struct chunk_table *table,
                        occupant_vector *all)
{
    sort(all, by_file_then_page);
    size_t n_files = 0;
    for (size_t first = 0, end; first < all->count; first = end, n_files++) {
        for (end = first; end < all->count; end++)
            if (all->items[end].origin.file != all->items[first].origin.file)
                break;
        sweep_file(sweep, table, all->items + first, all->items + end,
                   sweep->is_periodic && sweep->checks_paths &&
                       n_files - sweep->next_path < MOST_PATHS_CHECKED);
    }
    if (sweep->is_periodic && (sweep->next_path += MOST_PATHS_CHECKED) >= n_files)
        sweep->next_path = 0;
}

static void shrink(struct chunk_sweep *sweep, const struct chunk_table *table, occupant_vector *all)
{
    const struct chunk_header *header = table->header;
    if (header->n_pages > header->limit)
        sort(all, oldest_first);
    for (size_t i = 0; i < all->count && header->n_pages > header->limit; i++) {
        struct occupant *occupant = &all->items[i];
        if (!occupant->slot || (occupant->extent & EXTENT_IS_PATH && header->limit > 0))
            continue;
        remove_occupant(table, occupant);
        sweep->n_evicted += !occupant->slot && !(occupant->extent & EXTENT_IS_PATH);
    }
}

uint64_t chunk_table_resident_bytes(const struct chunk_table *table)
{
    struct stat status;
    return fstat(table->fd, &status) ? 0 : (uint64_t)status.st_blocks * BLOCK_BYTES;
}

static uint64_t first_chunk_page(const struct chunk_table *table)
{
    return chunk_index_bytes(table->n_slots) / CHUNK_PAGE_BYTES;
}

/* Frees the pages before `end` that no slot has: those of readers who were killed or too slow. */
static void free_gaps(const struct chunk_table *table, occupant_vector *all, uint64_t end)
{
    uint64_t n_pages = first_chunk_page(table), at = n_pages;
    for (size_t i = 0; i < all->count; i++)
        n_pages += all->items[i].slot ? extent_pages(all->items[i].extent).count : 0;
    if (chunk_table_resident_bytes(table) <= n_pages * CHUNK_PAGE_BYTES)
        return;
    sort(all, by_page);
    for (size_t i = 0; i < all->count && at < end; i++) {
        struct page_range kept = extent_pages(all->items[i].extent);
        if (!all->items[i].slot)
            continue;
        if (kept.first > at)
            chunk_table_free_pages(table, (struct page_range){at, MIN(kept.first, end) - at});
        at = MAX(at, kept.first + kept.count);
    }
    if (at < end)
        chunk_table_free_pages(table, (struct page_range){at, end - at});
}

void chunk_sweep_run(struct chunk_sweep *sweep, const struct chunk_table *table)
{
    uint64_t next_page = table->header->next_page;
    next_page = MIN(next_page, CHUNK_TABLE_PAGES);
    if (next_page == first_chunk_page(table))
        return; /* reading an index that was never used would allocate it */
    /* This comes before the listing: a writer that takes a slot too late for that will see it. */
    if (sweep->is_periodic)
        table->header->first_open = sweep->next_page;
    occupant_vector all = {0};
    list_occupants(table, &all);
    for (size_t i = 0; sweep->is_periodic && i < all.count; i++)
        if (!(all.items[i].extent & EXTENT_IS_WRITTEN) &&
            extent_pages(all.items[i].extent).first < sweep->next_page)
            remove_occupant(table, &all.items[i]);
    shrink(sweep, table, &all);
    if (sweep->is_periodic && !all.failed)
        free_gaps(table, &all, sweep->next_page);
    /* A slot that is not written yet may still have the origin of its last chunk. */
    size_t n_written = 0;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].slot && all.items[i].extent & EXTENT_IS_WRITTEN)
            all.items[n_written++] = all.items[i];
    all.count = n_written;
    if (sweep->is_periodic || sweep->n_dropped > 0)
        sweep_files(sweep, table, &all);
    if (sweep->is_periodic)
        sweep->next_page = next_page;
    vector_deinit(&all);
}

void chunk_table_revoke(const struct chunk_table *table)
{
    table->header->lease = table->header->limit = 0;
    table->header->first_open = UINT64_MAX;
    for (size_t i = 0; table->header->next_page != first_chunk_page(table) && i < table->n_slots;
         i++)
        table->slots[i].extent = 0;
    uint64_t first = first_chunk_page(table);
    chunk_table_free_pages(table, (struct page_range){first, CHUNK_TABLE_PAGES - first});
}
