#include "server/store/errand.h"

#include <errno.h>

#include "server/store/journal.h"
#include "server/store/privacy.h"

#define TIER_FACTOR 4
#define LOWEST_TIER_BYTES (64 * KIB)
#define MOST_LISTINGS 3

static void note_error(struct errand *errand, int error)
{
    if (!errand->report.error)
        errand->report.error = error;
}

static void take_out(struct errand *errand, size_t index)
{
    struct table_stack *stack = &errand->stack;
    if (!stack->tables[index]->is_adopted)
        record_table_free(stack->tables[index]);
    for (stack->count--; index < stack->count; index++)
        stack->tables[index] = stack->tables[index + 1];
}

/* Empties `run` into a table at that depth of the stack, whose oldest may have to make room. */
static void insert_table(struct errand *errand, size_t depth, struct buffer *run, bool was_stored)
{
    struct table_stack *stack = &errand->stack;
    struct record_table *table = run->size > 0 && depth < MOST_RECORD_TABLES
                                     ? record_table_new(buffer_bytes(run), was_stored)
                                     : NULL;
    run->size = 0; /* its pages serve the next */
    run->failed = false;
    if (!table)
        return;
    if (stack->count == MOST_RECORD_TABLES)
        take_out(errand, stack->count - 1);
    for (size_t i = stack->count++; i > depth; i--)
        stack->tables[i] = stack->tables[i - 1];
    stack->tables[depth] = table;
}

/* It takes in the tables that are not much larger, so each record is copied only a few times. */
static void push_table(struct errand *errand, struct buffer *run, bool was_stored)
{
    for (size_t i = 0; run->size > 0 && i < errand->stack.count;) {
        const struct record_table *table = errand->stack.tables[i];
        size_t size = table->content.size;
        if (table->was_stored != was_stored || run->size + size > errand->most_table_bytes ||
            size > MAX(TIER_FACTOR * run->size, LOWEST_TIER_BYTES)) {
            i++;
            continue;
        }
        run_append_catalog(run, table->content);
        take_out(errand, i);
    }
    insert_table(errand, 0, run, was_stored);
}

/* Sorts the journal's news into a run for a table and a run for the folder. */
static void sift_journal(const struct errand *errand, struct buffer *fresh, struct buffer *lasting)
{
    enum disclosure most = errand->is_named ? DISCLOSES_CONTENTS : DISCLOSES_PLACES;
    struct parser parser = {0};
    struct bytes rest = buffer_bytes(&errand->journal);
    for (struct journal_entry entry; journal_take(&rest, &entry);) {
        if (table_stack_find(&errand->stack, &entry.record.key, &(struct answer){0}))
            continue;
        if (errand->makes_tables && errand->journal.size - rest.size > errand->n_evicted_bytes)
            run_append(fresh, &entry.record);
        if (*errand->root && entry.lasts &&
            privacy_classify(&parser, entry.question, &entry.record.answer) <= most)
            run_append(lasting, &entry.record);
    }
    parser_deinit(&parser);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct store_file *)left)->name,
                  ((const struct store_file *)right)->name);
}

/* Appends the records that no table from `depth` on has. Those above are of this very load. */
static int read_news(const struct errand *errand, size_t depth, const struct store_folder *folder,
                     const struct store_file *file, struct buffer *run)
{
    struct table_stack older = {.count = errand->stack.count - depth};
    size_t start = run->size;
    int error = store_folder_read(folder, file, run);
    if (error || older.count == 0)
        return error;
    memcpy(older.tables, errand->stack.tables + depth, older.count * sizeof(struct record_table *));
    struct bytes rest = {run->data + start, run->size - start};
    run->size = start;
    const char *at = rest.data;
    for (struct record record; run_take(&rest, &record); at = rest.data) {
        if (table_stack_find(&older, &record.key, &(struct answer){0}))
            continue;
        memmove(run->data + run->size, at, (size_t)(rest.data - at));
        run->size += (size_t)(rest.data - at);
    }
    return 0;
}

/* Reads the listed files that are new, the newest first, while there is room. False if one went. */
static bool load_listed(struct errand *errand, const struct store_folder *folder)
{
    store_files *seen = &errand->seen, now_seen = {0};
    if (seen->count > 1)
        qsort(seen->items, seen->count, sizeof *seen->items, by_name);
    struct buffer run = {0};
    size_t depth = 0;
    uint64_t n_bytes = 0;
    bool found_all = true;
    for (size_t i = 0; i < folder->files.count; i++) {
        const struct store_file *file = &folder->files.items[i];
        bool is_new =
            !seen->count || !bsearch(file, seen->items, seen->count, sizeof *file, by_name);
        /* A table is half as large again as its run. */
        bool fits = n_bytes + MIN(file->size, STORE_FILE_MAX_BYTES) <= errand->room / 3 * 2;
        size_t before = run.size;
        int error = is_new && fits ? read_news(errand, depth, folder, file, &run) : 0;
        n_bytes += run.size - before;
        found_all &= error != ENOENT && error != ESTALE;
        if (!error || error == EPROTO)
            vector_push(&now_seen, *file);
        if (run.size >= errand->most_table_bytes / 2)
            insert_table(errand, depth++, &run, true);
        depth = MIN(depth, errand->stack.count);
    }
    if (depth == 0)
        push_table(errand, &run, true);
    else
        insert_table(errand, depth, &run, true);
    buffer_deinit(&run);
    vector_deinit(seen);
    *seen = now_seen;
    return found_all;
}

/* A file that goes after it was listed has been merged into one that was not. */
static void load(struct errand *errand, struct store_folder *folder)
{
    for (int n = 1; !load_listed(errand, folder) && n < MOST_LISTINGS; n++)
        note_error(errand, store_folder_list(folder));
}

/* Otherwise the tables would keep what they have from ever being written again. */
static void notice_emptying(struct errand *errand, struct store_folder *folder, int open_error)
{
    if (errand->seen.count == 0 ||
        (open_error ? open_error != ENOENT : store_folder_list(folder) || folder->files.count))
        return;
    errand->found_emptied = true;
    errand->stack.count = errand->seen.count = 0;
}

static void save(struct errand *errand, struct store_folder *folder, struct bytes run)
{
    /* What was evicted is in no table, so its file has to be read like another daemon's. */
    note_error(errand,
               store_folder_write(folder, run, errand->n_evicted_bytes ? NULL : &errand->seen));
}

void errand_run(struct errand *errand)
{
    struct store_folder folder = {
        .fd = -1, .most_bytes = errand->most_folder_bytes, .is_named = errand->is_named};
    int error =
        *errand->root ? store_folder_open(&folder, errand->root, errand->uid, false) : ENOENT;
    if (!error && errand->clears)
        note_error(errand, store_folder_clear(&folder));
    if (errand->scans)
        notice_emptying(errand, &folder, error);

    struct buffer fresh = {0}, lasting = {0};
    sift_journal(errand, &fresh, &lasting);
    buffer_deinit(&errand->journal);
    if (lasting.size > 0 && error == ENOENT)
        error = store_folder_open(&folder, errand->root, errand->uid, true);
    if (lasting.size > 0 || error != ENOENT)
        note_error(errand, error);
    if (!error && lasting.size > 0)
        save(errand, &folder, buffer_bytes(&lasting));
    if (!error)
        note_error(errand,
                   lasting.size > 0 ? store_folder_tidy(&folder) : store_folder_list(&folder));
    buffer_deinit(&lasting);

    push_table(errand, &fresh, false);
    buffer_deinit(&fresh);
    if (!error && errand->scans)
        load(errand, &folder);
    errand->report.n_files = folder.files.count;
    for (size_t i = 0; i < folder.files.count; i++)
        errand->report.bytes += folder.files.items[i].size;
    store_folder_close(&folder);
}
