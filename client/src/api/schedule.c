/* Fetches a window's items on many threads, in file order, and merges adjacent reads. */
#include "client/src/api/pipeline.h"
#include "client/src/base/parallel.h"
#include "client/src/daemon/shared_chunks.h"
#include "client/src/decode/filters.h"
#include "client/src/meta/chunk_index.h"

#define ITEM_TIME MICROSECOND
#define TASK_TIME (200 * MICROSECOND)
#define LEAST_ITEMS_TO_ANNOUNCE 4
#define MOST_ANNOUNCED_BYTES (256 * MIB)

/* Adjacent items of one file, which one thread reads. */
struct task {
    struct source *source;
    struct item **items;
    size_t n_items;
};

typedef VECTOR(struct task) task_vector;

static bool has_readable_chunks(const struct layout *layout)
{
    return layout->storage == H5C_CHUNKED && (!layout->served_because || layout->stored);
}

static void locate_item(struct item *item)
{
    const struct layout *layout = &item->object->layout;
    const struct selection *selection = &item->plan.selection;
    uint64_t corner[H5C_MAX_RANK], element = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        corner[axis] =
            selection->points ? selection->points[axis] : selection->axes[axis].runs[0].start;
        element = element * layout->shape[axis] + corner[axis];
    }
    item->position = layout->address;
    item->first_chunk = item->size = 0;
    item->work += ITEM_TIME + (selection->points ? selection->n_elements * SCATTERED_READ_TIME : 0);
    if (has_readable_chunks(layout)) {
        item->first_chunk = chunk_number(layout, corner);
    } else if (layout->storage == H5C_CONTIGUOUS && !layout->served_because &&
               layout->offset != OFFSET_UNWRITTEN) {
        item->position = item->offset = layout->offset + element * layout->type->size;
        item->size = MIN(selection->n_elements * layout->type->size, MIB);
    }
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    if (a->mode != b->mode || a->mode != WITH_OTHERS)
        return (int)a->mode - (int)b->mode;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->first_chunk > b->first_chunk) - (a->first_chunk < b->first_chunk);
}

static bool reads_chunks(const struct item *item)
{
    return item->mode == WITH_OTHERS && has_readable_chunks(&item->object->layout);
}

/* Such items stay on one thread, so that the second finds the chunk already decoded. */
static bool shares_chunk(const struct item *item, const struct item *before)
{
    return reads_chunks(item) && item->object == before->object &&
           item->first_chunk == before->first_chunk;
}

static void add_decoding(struct item *item)
{
    const struct layout *layout = &item->object->layout;
    /* A dataset that has lately been read from memory alone is likely to be so again. */
    if (layout->n_filters > 0 && item->object->n_hits_in_row < CONVINCING_HITS)
        item->work += filters_time(layout, layout_chunk_bytes(layout));
}

/* Gets each item's first chunk address, the only one that most need. The fetch reports errors. */
static void locate_first_chunks(h5c_client *client, query_vector *queries)
{
    answers_obtain(client, queries->items, queries->count);
    for (size_t i = 0; i < queries->count; i++) {
        const struct query *query = &queries->items[i];
        struct item *item = query->context;
        struct chunk_address address = {0};
        if (query->answer)
            address = chunk_page_address(query->answer, item->first_chunk);
        item->offset = address.offset;
        item->size = address.size;
    }
    answers_release(queries->items, queries->count);
    queries->count = 0;
}

/* Starts readahead for all items, unless the last is already in the page cache. */
static void announce(const struct window *window)
{
    uint64_t announced = 0;
    for (size_t f = window->n_files; f-- > 0;) {
        const struct window_file *file = &window->files[f];
        const struct source *source = &file->transaction.source;
        for (size_t i = source->descriptor ? file->n_items : 0; i-- > 0;) {
            const struct item *item = file->items[i];
            if (item->mode != WITH_OTHERS || item->size == 0)
                continue;
            if (announced == 0 && source_has_cached(source, item->offset + item->size - 1))
                return;
            if ((announced += item->size) > MOST_ANNOUNCED_BYTES)
                return;
            source_readahead(source, item->offset, item->size);
        }
    }
}

void schedule_order(const struct window *window)
{
    query_vector queries = {0};
    struct shared_chunks shared = {0};
    size_t n_items = 0;
    FOREACH_FILE (file, window) {
        if (!is_in_attempt(file))
            continue;
        struct item **items = file->items;
        for (size_t i = 0; i < file->n_items; i++)
            if (items[i]->mode == WITH_OTHERS)
                locate_item(items[i]);
        if (file->n_items > 1)
            qsort(items, file->n_items, sizeof(struct item *), compare_items);
        for (size_t i = 0; i < file->n_items; i++, n_items++) {
            if (!reads_chunks(items[i]) || (i > 0 && shares_chunk(items[i], items[i - 1])))
                continue;
            add_decoding(items[i]);
            /* Joining starts a thread, which is far cheaper before the batch has started its own.
             */
            if (items[i]->object->layout.n_filters > 0)
                shared_chunks_begin(&shared, &file->transaction.source);
            if (chunk_grid_is_sparse(&file->transaction.source, &items[i]->object->layout))
                continue;
            struct query query = chunk_page_query(&file->transaction.source, items[i]->object,
                                                  items[i]->first_chunk);
            query.context = items[i];
            vector_push(&queries, query);
            if (queries.count == QUERIES_PER_ROUND)
                locate_first_chunks(window->client, &queries);
        }
    }
    if (queries.count > 0)
        locate_first_chunks(window->client, &queries);
    vector_deinit(&queries);
    shared_chunks_end(&shared);
    if (n_items >= LEAST_ITEMS_TO_ANNOUNCE)
        announce(window);
}

static void fetch_run(const struct task *task, struct gather *gather)
{
    gather->source = task->source;
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < task->n_items; i++) {
        struct item *item = task->items[i];
        struct reading *reading = &item->plan.reading;
        if (item->mode != WITH_OTHERS)
            continue;
        if (task->n_items > 1 && reading->layout->storage == H5C_CONTIGUOUS && item->size > 0 &&
            reading_prepare_direct(reading) == H5C_OK)
            rc = gather_contiguous(reading, gather);
        else
            item_note(item, reading_run(reading));
    }
    if (rc == H5C_OK && gather_flush(gather) == H5C_OK)
        return;
    /* A merged read does not tell which item failed or needs serving, so read each by itself. */
    gather_finish(gather, H5C_ERR_IO);
    for (size_t i = 0; i < task->n_items; i++)
        if (task->items[i]->mode == WITH_OTHERS)
            item_note(task->items[i], reading_run(&task->items[i]->plan.reading));
}

static int fetch_tasks(struct tasks *tasks, void *context)
{
    const task_vector *all = context;
    struct gather gather = {0};
    for (size_t i, end; tasks_take(tasks, 1, &i, &end);)
        fetch_run(&all->items[i], &gather);
    return gather_finish(&gather, H5C_OK);
}

/* An item with more than half of a thread's share is left out, to be read with all threads. */
static void cut_into_tasks(const struct window *window, uint64_t share, task_vector *tasks)
{
    FOREACH_FILE (file, window) {
        struct task task = {&file->transaction.source, file->items, 0};
        uint64_t work = 0;
        for (size_t i = 0; is_in_attempt(file) && i < file->n_items; i++) {
            struct item *item = file->items[i];
            if (work >= TASK_TIME && !shares_chunk(item, file->items[i - 1])) {
                vector_push(tasks, task);
                task = (struct task){task.source, file->items + i, 0};
                work = 0;
            }
            if (item->mode == WITH_OTHERS && item->work > share / 2 &&
                item->plan.request->size > MIB)
                item->mode = ALONE;
            work += item->mode == WITH_OTHERS ? item->work : 0;
            task.n_items++;
        }
        if (task.n_items > 0)
            vector_push(tasks, task);
    }
}

/* Returns false, having read nothing, if threads would not pay or cannot be used. */
static bool fetch_in_parallel(const struct window *window)
{
    uint64_t work = 0;
    FOREACH_FILE (file, window) {
        /* A file that has just changed is read twice and compared, so the order must not vary. */
        if (file->transaction.source.within_tick)
            return false;
        for (size_t i = 0; i < file->n_items; i++)
            work += file->items[i]->mode == WITH_OTHERS ? file->items[i]->work : 0;
    }
    unsigned n_threads = parallel_width(window->client, work);
    if (n_threads == 1)
        return false;
    task_vector tasks = {0};
    cut_into_tasks(window, work / n_threads, &tasks);
    bool is_cut = !tasks.failed;
    if (is_cut)
        parallel_run(window->client, n_threads, tasks.count, fetch_tasks, &tasks);
    vector_deinit(&tasks);
    return is_cut;
}

void schedule_fetch(const struct window *window)
{
    bool is_single = window->n_files == 1 && window->files->n_items == 1;
    bool is_done = !is_single && fetch_in_parallel(window);
    struct gather gather = {0};
    FOREACH_FILE (file, window) {
        struct source *source = &file->transaction.source;
        if (is_in_attempt(file) && !is_done)
            fetch_run(&(struct task){source, file->items, file->n_items}, &gather);
        for (size_t i = 0; i < file->n_items; i++) {
            struct item *item = file->items[i];
            if (item->mode == ALONE)
                item_note(item, reading_run(&item->plan.reading));
            else if (item->mode == INDIRECT)
                item_note(item, plan_follow_and_fetch(&item->plan, source));
        }
    }
    gather_finish(&gather, H5C_OK);
}
