#include <stdlib.h>

#include "client/src/api/batch.h"
#include "client/src/base/parallel.h"
#include "client/src/daemon/usage.h"
#include "client/src/meta/answers.h"

/* A larger read makes better use of the threads when it is alone. */
#define LARGEST_ITEM_BYTES (8 * MIB)
#define ITEM_TIME MICROSECOND
#define TASK_TIME (200 * MICROSECOND)
#define LOOKUPS_PER_TASK 64
#define QUERIES_PER_ROUND 16384
#define MOST_ANNOUNCED_BYTES (256 * MIB)

struct window {
    h5c_client *client;
    struct batch_item **items; /* those of all its files */
    size_t n_items, items_per_task;
};

static void open_file(h5c_client *client, struct batch_file *file)
{
    struct source *source = &file->source;
    file->n_unread = file->n_items;
    if (source_open(client, file->path, source) == H5C_OK && source_need_descriptor(source))
        source_close(source);
}

static void ask_for_objects(struct window *window, struct buffer *list)
{
    struct query *queries = (struct query *)list->data;
    size_t n_queries = list->size / sizeof *queries;
    if (n_queries > 0)
        ask_all(window->client, queries, n_queries, object_from_answer);
    for (size_t i = 0; i < n_queries; i++)
        if (queries[i].status == H5C_ERR_TIMEOUT)
            CONTAINER_OF(queries[i].source, struct batch_file, source)->silence = H5C_ERR_TIMEOUT;
    list->size = 0;
}

static int take_from_catalog(struct tasks *tasks, void *context)
{
    struct batch_file *file = context;
    for (size_t i, end; tasks_take(tasks, LOOKUPS_PER_TASK, &i, &end);) {
        for (; i < end; i++) {
            struct batch_item *item = file->items[i];
            struct query query =
                object_query(&file->source, item->plan.request->dataset, &item->object);
            if (!item->object)
                catalog_answer(&query, object_from_answer);
        }
    }
    return H5C_OK;
}

static void find_objects(struct window *window, struct batch_file *file, struct buffer *queries)
{
    size_t n_missing = 0;
    for (size_t i = 0; i < file->n_items; i++) {
        struct batch_item *item = file->items[i];
        item->object = object_find(&file->source, item->plan.request->dataset);
        n_missing += !item->object;
    }
    if (n_missing > 0)
        catalog_consider(&file->source, n_missing);
    if (n_missing > 0 && file->source.file->has_catalog)
        parallel_run(window->client, parallel_width(window->client, n_missing * ITEM_TIME),
                     file->n_items, take_from_catalog, file);
    for (size_t i = 0; n_missing > 0 && !file->silence && i < file->n_items; i++) {
        struct batch_item *item = file->items[i];
        struct query query =
            object_query(&file->source, item->plan.request->dataset, &item->object);
        if (!item->object)
            buffer_append(queries, &query, sizeof query);
        if (queries->size == QUERIES_PER_ROUND * sizeof query)
            ask_for_objects(window, queries);
    }
}

static bool is_ordinary(const struct batch_item *item)
{
    const struct object *object = item->object;
    const h5c_request *request = item->plan.request;
    return object && !object->status && object->layout.kind == H5C_DATASET &&
           object->layout.storage <= H5C_CHUNKED && !request->attribute &&
           !(request->flags & H5C_RAW_CHUNK);
}

/* Only a guess, from a request that has not been checked yet. */
static bool guess_first_chunk(struct batch_item *item)
{
    const struct layout *layout = &item->object->layout;
    const h5c_request *request = item->plan.request;
    const uint64_t *corner = request->n_points ? request->points : request->start;
    uint64_t grid[H5C_MAX_RANK], number = 0;
    chunk_grid(layout, grid);
    for (int axis = 0; axis < layout->rank; axis++) {
        uint64_t index = corner && request->rank == layout->rank ? corner[axis] : 0;
        if (index >= layout->shape[axis])
            return false;
        number = number * grid[axis] + index / layout->chunk_shape[axis];
    }
    item->first_chunk.number = number;
    return true;
}

static int compare_positions(const void *left, const void *right)
{
    const struct batch_item *a = *(struct batch_item *const *)left;
    const struct batch_item *b = *(struct batch_item *const *)right;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->first_chunk.number > b->first_chunk.number) -
           (a->first_chunk.number < b->first_chunk.number);
}

static uint64_t contiguous_position(const struct layout *layout, const h5c_request *request)
{
    uint64_t element = 0;
    for (int axis = 0; request->start && request->rank == layout->rank && axis < layout->rank;
         axis++)
        element = element * layout->shape[axis] + request->start[axis];
    return layout->offset + element * layout->type->size;
}

/* Leaves an object only with the items that the window will read. */
static void sort_items(struct batch_file *file)
{
    for (size_t i = 0; i < file->n_items; i++) {
        struct batch_item *item = file->items[i];
        const struct layout *layout =
            is_ordinary(item) && !file->source.within_tick ? &item->object->layout : NULL;
        if (layout && (layout->storage != H5C_CHUNKED || guess_first_chunk(item))) {
            item->position = layout->storage == H5C_CONTIGUOUS
                                 ? contiguous_position(layout, item->plan.request)
                                 : layout->address;
        } else {
            object_release(item->object);
            item->object = NULL;
        }
    }
    if (file->n_items > 1)
        qsort(file->items, file->n_items, sizeof(struct batch_item *), compare_positions);
}

/* Most items of a batch are small, and need no other page than this one. */
static void fetch_first_chunk_pages(struct window *window)
{
    struct buffer queries = {0};
    const struct batch_item *last = NULL;
    for (size_t i = 0; i < window->n_items; i++) {
        struct batch_item *item = window->items[i];
        if (!item->object || item->object->layout.storage != H5C_CHUNKED ||
            item->object->layout.served_because ||
            (last && last->file == item->file && last->position == item->position &&
             last->first_chunk.number / CHUNKS_PER_PAGE ==
                 item->first_chunk.number / CHUNKS_PER_PAGE))
            continue;
        chunks_look_up(&item->file->source, item->object, &item->first_chunk, 1, &queries);
        last = item;
    }
    chunks_ask(window->client, &queries);
}

static uint64_t guess_bytes(const struct batch_item *item)
{
    const struct layout *layout = &item->object->layout;
    const h5c_request *request = item->plan.request;
    uint64_t bytes = layout->type->size * (request->points ? request->n_points : 1);
    bool has_count = request->count && request->rank == layout->rank;
    if (!request->points &&
        !multiply_all(&bytes, has_count ? request->count : layout->shape, layout->rank))
        return UINT64_MAX;
    return bytes;
}

static uint64_t guess_work(const struct batch_item *item)
{
    if (!item->object)
        return 0;
    const struct layout *layout = &item->object->layout;
    uint64_t bytes = guess_bytes(item), chunk_bytes = layout->type->size;
    if (layout->n_filters == 0)
        return ITEM_TIME + COPY_TIME(MIN(bytes, LARGEST_ITEM_BYTES));
    multiply_all(&chunk_bytes, layout->chunk_shape, layout->rank);
    return ITEM_TIME + DECODE_TIME(MIN(MAX(bytes, chunk_bytes), LARGEST_ITEM_BYTES));
}

/* If the last item is not in the page cache, lets the disk work on all of them at once. */
static void announce(const struct window *window)
{
    uint64_t announced = 0;
    for (size_t i = 0; i < window->n_items && announced < MOST_ANNOUNCED_BYTES; i++) {
        const struct batch_item *item = window->items[i ? i - 1 : window->n_items - 1];
        if (!item->object)
            continue;
        const struct layout *layout = &item->object->layout;
        uint64_t offset = item->first_chunk.address.offset, size = item->first_chunk.address.size;
        if (layout->storage == H5C_CONTIGUOUS && layout->offset != OFFSET_UNWRITTEN) {
            offset = item->position;
            size = guess_bytes(item);
            size = MIN(size, MIB);
        }
        if (size == 0)
            continue;
        if (announced == 0 && source_has_cached(&item->file->source, offset + size - 1))
            return;
        source_announce(&item->file->source, offset, size);
        announced += size;
    }
}

/* Returns a status only if the gather, and so all that it holds, has failed. */
static int read_item(struct batch_item *item, struct gather *gather)
{
    struct plan *plan = &item->plan;
    struct object *object = item->object;
    struct selection selection;
    if (!object ||
        plan_fit(plan, &(struct place){gather->source, object, &object->layout, NULL}, &selection))
        return H5C_OK;
    if (plan->request->size > LARGEST_ITEM_BYTES)
        return H5C_OK;
    int rc = H5C_OK;
    bool gathers = selection.n_elements > 0 && object->layout.storage == H5C_CONTIGUOUS &&
                   object->layout.offset != OFFSET_UNWRITTEN &&
                   reading_prepare_direct(&plan->reading) == H5C_OK;
    if (gathers)
        rc = gather_contiguous(&plan->reading, gather);
    else if (selection.n_elements > 0)
        rc = item->file->silence ? H5C_ERR_TIMEOUT : reading_run(&plan->reading);
    if (rc == H5C_ERR_TIMEOUT)
        item->file->silence = rc;
    item->is_read = rc == H5C_OK;
    plan->cold |= item->is_read && source_took_open(gather->source);
    return gathers ? rc : H5C_OK;
}

/* Reads a run of items of one file. Whoever reads a file's last ones checks its stamp. */
static void read_run(struct batch_item **items, size_t n_items, struct gather *gather)
{
    struct batch_file *file = items[0]->file;
    if (!file->source.file)
        return;
    gather->source = &file->source;
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < n_items; i++)
        rc = read_item(items[i], gather);
    if (rc || gather_flush(gather)) {
        gather_finish(gather, H5C_ERR_IO);
        for (size_t i = 0; i < n_items; i++)
            items[i]->is_read = false;
    }
    if (atomic_fetch_sub(&file->n_unread, n_items) == n_items)
        file->is_current = source_is_current(&file->source);
}

static int read_items(struct tasks *tasks, void *context)
{
    const struct window *window = context;
    struct gather gather = {0};
    for (size_t first, end; tasks_take(tasks, window->items_per_task, &first, &end);) {
        for (size_t next = first; first < end; first = next) {
            while (next < end && window->items[next]->file == window->items[first]->file)
                next++;
            read_run(window->items + first, next - first, &gather);
        }
    }
    return gather_finish(&gather, H5C_OK);
}

static void read_all(struct window *window)
{
    uint64_t work = 0;
    for (size_t i = 0; i < window->n_items; i++)
        work += guess_work(window->items[i]);
    unsigned n_threads = parallel_width(window->client, work);
    window->items_per_task =
        n_threads == 1 ? window->n_items : divide_up(window->n_items, MAX(work / TASK_TIME, 1));
    if (window->n_items >= 4)
        announce(window);
    parallel_run(window->client, n_threads, window->n_items, read_items, window);
}

/* Now rather than with each item's conclusion, by when another file may have the tally. */
static void count_hits(const struct batch_file *file)
{
    size_t n_hits = 0;
    for (size_t i = 0; file->is_current && i < file->n_items; i++)
        n_hits += file->items[i]->is_read && !file->items[i]->plan.cold;
    if (n_hits > 0)
        tally_add(usage_tally(&file->source), n_hits);
}

void batch_read_window(h5c_client *client, struct batch_file *files, size_t n_files)
{
    if (n_files == 0 || check_interruption(client))
        return;
    struct window window = {.client = client, .items = files->items};
    struct buffer queries = {0};
    for (struct batch_file *file = files; file < files + n_files; file++) {
        window.n_items += file->n_items;
        open_file(client, file);
        if (file->source.file)
            find_objects(&window, file, &queries);
    }
    ask_for_objects(&window, &queries);
    buffer_deinit(&queries);
    for (size_t i = 0; i < n_files; i++)
        sort_items(&files[i]);
    fetch_first_chunk_pages(&window);
    read_all(&window);
    for (size_t i = 0; i < window.n_items; i++)
        object_release(window.items[i]->object);
    for (size_t i = 0; i < n_files; i++) {
        count_hits(&files[i]);
        source_close(&files[i].source);
    }
}
