#include "server/store/store_task.h"

#include <errno.h>

#include "server/store/privacy.h"
#include "server/store/write_queue.h"

#define TIER_FACTOR 4
#define LOWEST_TIER_BYTES (64 * KIB)
/* Merging takes a table from readers in mid-search, so large ones wait until there are many. */
#define LARGE_TABLE_BYTES (2 * MIB)
#define FEW_TABLES 8
#define MOST_LISTINGS 3
#define MOST_SAMPLED_KEYS 256
#define SMALL_SHARE 16                   /* this fraction of a full store is loaded at once */
#define LOADED_BYTES_PER_HIT (128 * KIB) /* a file that hits will probably hit again */
/* A search costs as much as loading so many bytes, once for itself and once for each file. */
#define SEARCH_COST (64 * KIB)
#define SEARCH_COST_PER_FILE KIB
/* Once searches have cost this much, the job is no short one, and all files are loaded. */
#define MOST_SEARCH_COST(unloaded_bytes) (16 * MIB + (unloaded_bytes) / 4)

static void note_error(struct store_task *task, int error)
{
    if (!task->report.error)
        task->report.error = error;
}

static void take_out(struct table_stack *stack, size_t index)
{
    if (!stack->tables[index]->is_adopted)
        record_table_free(stack->tables[index]);
    for (stack->count--; index < stack->count; index++)
        stack->tables[index] = stack->tables[index + 1];
}

/* Empties the batch into a new table. Only tables of a like size join it, to limit the copying. */
static void push_table(struct store_task *task, struct buffer *batch, bool was_stored)
{
    struct table_stack *stack = &task->stack;
    for (size_t i = 0; batch->size > 0 && i < stack->count;) {
        const struct record_table *table = stack->tables[i];
        size_t size = table->content.size;
        if (table->was_stored != was_stored || batch->size + size > task->most_table_bytes ||
            size > MAX(TIER_FACTOR * batch->size, LOWEST_TIER_BYTES) ||
            (size > LARGE_TABLE_BYTES && stack->count < FEW_TABLES)) {
            i++;
            continue;
        }
        batch_append_catalog(batch, table->content);
        take_out(stack, i);
    }
    struct record_table *table =
        batch->size > 0 ? record_table_new(buffer_bytes(batch), was_stored) : NULL;
    batch->size = 0;
    batch->failed = false;
    if (!table)
        return;
    if (stack->count == MOST_RECORD_TABLES)
        take_out(stack, stack->count - 1);
    for (size_t i = stack->count++; i > 0; i--)
        stack->tables[i] = stack->tables[i - 1];
    stack->tables[0] = table;
}

/* Appends the file's records, less those of a late file that earlier tasks have put in tables. */
static int load_file(const struct store_task *task, struct store_file *file, struct buffer *batch)
{
    struct table_stack older = {0};
    for (size_t i = 0; i < task->stack.count; i++)
        if (task->stack.tables[i]->is_adopted || !task->stack.tables[i]->was_stored)
            older.tables[older.count++] = task->stack.tables[i];
    size_t start = batch->size;
    int error = store_folder_read(&task->folder, file, batch);
    file->is_loaded = true;
    file->has_failed = error && error != EPROTO;
    if (error)
        return error;
    struct bytes rest = {batch->data + start, batch->size - start};
    if (file->lacks_index)
        store_folder_add_index(&task->folder, file, rest);
    if (!file->is_late)
        return 0;
    batch->size = start;
    struct record record;
    for (const char *at = rest.data; batch_take(&rest, &record); at = rest.data) {
        if (table_stack_find(&older, &record.key, &(struct answer){0}))
            continue;
        memmove(batch->data + batch->size, at, (size_t)(rest.data - at));
        batch->size += (size_t)(rest.data - at);
    }
    return 0;
}

/* Returns how many of the newest files there is room for, and sets `unloaded_bytes`. */
static size_t count_usable(struct store_task *task)
{
    const store_files *files = &task->folder.files;
    size_t n = 0;
    task->unloaded_bytes = 0;
    for (uint64_t total = 0; n < files->count; n++) {
        uint64_t size = MIN(files->items[n].size, STORE_FILE_MAX_BYTES);
        if ((total += size) > task->usable_bytes)
            break;
        task->unloaded_bytes += files->items[n].is_loaded ? 0 : size;
    }
    return n;
}

/* Puts the keys' records in a table, and loads the files that are worth it. False if one went. */
static bool consult_files(struct store_task *task, record_keys *keys)
{
    struct store_file *files = task->folder.files.items;
    size_t n_usable = count_usable(task);
    bool loads_all =
        task->work.loads_all || task->search_cost > MOST_SEARCH_COST(task->unloaded_bytes) ||
        task->unloaded_bytes <= MIN(task->folder.most_bytes, task->usable_bytes) / SMALL_SHARE;
    struct buffer batch = {0};
    task->search_cost +=
        keys->count ? SEARCH_COST + keys->count * n_usable * SEARCH_COST_PER_FILE : 0;
    for (size_t i = 0; !loads_all && i < n_usable && keys->count > 0; i++)
        if (!files[i].is_loaded)
            store_folder_search(&task->folder, &files[i], keys, &batch);
    bool found_all = true;
    for (size_t i = n_usable; i-- > 0;) { /* the newest records end up on top, and are shed last */
        bool is_useful = files[i].n_hits * LOADED_BYTES_PER_HIT >= files[i].size;
        if (files[i].is_loaded || !(loads_all || is_useful || files[i].lacks_index))
            continue;
        int error = load_file(task, &files[i], &batch);
        found_all &= error != ENOENT && error != ESTALE;
        if (batch.size >= task->most_table_bytes / 2)
            push_table(task, &batch, true);
    }
    push_table(task, &batch, true);
    buffer_deinit(&batch);
    if (loads_all)
        task->search_cost = 0;
    return found_all;
}

/* A file that goes after it was listed has been merged into a file that was not listed. */
static void consult(struct store_task *task, record_keys *keys)
{
    for (int n = 1; !consult_files(task, keys) && n < MOST_LISTINGS; n++)
        note_error(task, store_folder_list(&task->folder));
}

/* A worker may repeat what is on disk. A sample's hits load those files, so it is not rewritten. */
static void consult_for_queue(struct store_task *task)
{
    record_keys keys = {0};
    struct bytes rest = buffer_bytes(&task->work.queue);
    struct queued_record entry;
    while (keys.count < MOST_SAMPLED_KEYS && write_queue_take(&rest, &entry))
        if (entry.lasts && !table_stack_find(&task->stack, &entry.record.key, &(struct answer){0}))
            vector_push(&keys, entry.record.key);
    if (keys.count > 0)
        consult(task, &keys);
    vector_deinit(&keys);
}

/* Turns the queue, in place, into a batch for a table. Those records that last go to `lasting`. */
static void sift_queue(struct store_task *task, struct buffer *lasting)
{
    enum disclosure most = task->folder.is_named ? DISCLOSES_CONTENTS : DISCLOSES_PLACES;
    struct parser parser = {0};
    struct buffer *queue = &task->work.queue;
    struct bytes rest = buffer_bytes(queue);
    queue->size = 0;
    for (struct queued_record entry; write_queue_take(&rest, &entry);) {
        if (table_stack_find(&task->stack, &entry.record.key, &(struct answer){0}))
            continue;
        if (*task->folder.root && entry.lasts &&
            privacy_classify(&parser, entry.question, &entry.record.answer) <= most)
            batch_append(lasting, &entry.record);
        if (task->makes_tables && rest.data > queue->data + task->work.n_evicted_bytes)
            batch_append(queue, &entry.record); /* which is shorter than its entry */
    }
    parser_deinit(&parser);
}

/* Returns the state of the folder, which `error` was: 0 if it is open, or else an errno. */
static int save_queue(struct store_task *task, int error)
{
    struct store_folder *folder = &task->folder;
    struct buffer lasting = {0};
    sift_queue(task, &lasting);
    if (lasting.size > 0 && error == ENOENT)
        note_error(task, error = store_folder_open(folder, true));
    if (lasting.size > 0 && !error) {
        /* Evicted records are in no table, so their file counts as another daemon's. */
        note_error(task,
                   store_folder_write(folder, buffer_bytes(&lasting), !task->work.n_evicted_bytes));
        note_error(task, store_folder_tidy(folder, &task->report.dropped_bytes));
        task->report.written_bytes += lasting.size;
    }
    buffer_deinit(&lasting);
    push_table(task, &task->work.queue, false);
    buffer_deinit(&task->work.queue);
    return error;
}

void store_task_run(struct store_task *task)
{
    struct store_folder *folder = &task->folder;
    int error = *folder->root ? store_folder_open(folder, false) : ENOENT;
    task->report.error = error == ENOENT ? 0 : error;
    if (!error && task->work.clears)
        note_error(task, store_folder_clear(folder));
    if (task->work.lists && !task->report.error) {
        bool had_files = folder->files.count > 0;
        note_error(task, store_folder_list(folder));
        /* Records that stayed in tables would never be written again. */
        task->found_emptied = had_files && folder->files.count == 0 && !task->report.error;
        if (task->found_emptied)
            task->stack.count = 0;
    }
    if (!error)
        consult_for_queue(task);
    error = save_queue(task, error);
    if (!error && task->makes_tables)
        consult(task, &task->work.wanted);
    vector_deinit(&task->work.wanted);
    if (!error)
        count_usable(task);
    task->report.n_files = folder->files.count;
    task->report.bytes = 0;
    for (size_t i = 0; i < folder->files.count; i++)
        task->report.bytes += folder->files.items[i].size;
    fd_close(&folder->fd);
}
