#include "server/worker/answers/prefetching.h"

#include <endian.h>

#include "proto/rpc/newest_chunks.h"

static struct walker prefetcher(struct hdf5_file *file, struct catalog_builder *catalog)
{
    return (struct walker){
        .file = file,
        .queue = &file->likely.queue,
        .scope = {.flags = WALK_LAYOUTS | WALK_CHUNKS | WALK_BELOW, .chunk_pages = 1},
        .catalog = catalog,
        .is_guessing = true};
}

/* Finds the chunks that hold the last index along the first axis, unless they are too many. */
static bool locate_newest(const struct dataset *dataset, struct newest_chunks *newest)
{
    uint64_t grid[H5C_MAX_RANK] = {0}, numbers[NEWEST_MAX_CHUNKS];
    uint64_t in_all = chunk_grid(dataset->rank, dataset->shape, dataset->chunk_shape, grid);
    uint64_t n = grid[0] ? in_all / grid[0] : 0;
    if (in_all == TOO_MANY_CHUNKS || n == 0 || n > NEWEST_MAX_CHUNKS)
        return false;
    newest->first = in_all - n;
    newest->n_chunks = n;
    for (size_t i = 0; i < n; i++)
        numbers[i] = htole64(newest->first + i);
    struct question question = {.kind = QUESTION_CHOSEN_CHUNKS,
                                .chosen = {(const char *)numbers, n * sizeof *numbers}};
    struct buffer body = {0};
    bool is_located = answer_chunks(dataset, &question, &body) == H5C_OK && !body.failed;
    if (is_located)
        memcpy(newest->addresses, body.data, body.size);
    buffer_deinit(&body);
    return is_located;
}

static void add_newest_chunks(const struct dataset *dataset, struct catalog_builder *catalog)
{
    const struct read_log *log = &dataset->file->disk.log;
    struct newest_chunks newest;
    if (dataset->storage != H5C_CHUNKED || !locate_newest(dataset, &newest) || log->blocks.failed ||
        log->blocks.count > NEWEST_MAX_BLOCKS || log->bytes > NEWEST_MAX_BLOCK_BYTES)
        return;
    newest.n_blocks = log->blocks.count;
    memcpy(newest.blocks, log->blocks.items, newest.n_blocks * sizeof *newest.blocks);
    struct buffer body = {0};
    newest_chunks_encode(&body, &newest);
    if (!body.failed)
        catalog_append(catalog, NEWEST_CHUNKS_KEY, &(struct answer){.body = buffer_bytes(&body)});
    buffer_deinit(&body);
}

void prefetch_after(struct hdf5_file *file, const struct question *question,
                    struct catalog_builder *catalog)
{
    if (question->kind != QUESTION_DESCRIBE || question->attribute)
        return;
    const struct dataset *dataset = dataset_if_open(file, question->name);
    if (dataset && file->disk.swmr && file->disk.is_logged)
        add_newest_chunks(dataset, catalog);
    if (file->live)
        return;
    struct walker walker = prefetcher(file, catalog);
    if (dataset && dataset_count_chunks(dataset) <= CHUNKS_PER_PAGE)
        walker_add_chunks(&walker, dataset);
    likely_names_note_ask(&file->likely, question->name, !dataset);
}

uint64_t prefetch_next(struct hdf5_file *file, struct catalog_builder *catalog)
{
    struct likely_names *likely = &file->likely;
    bool is_first_step = likely->queue.next == 0;
    struct pending_step step;
    do {
        if (!walk_queue_pop(&likely->queue, &step))
            return 0;
    } while (likely_names_was_asked(likely, step.name));
    struct walker walker = prefetcher(file, catalog);
    /* A reader that is already inside a group will hardly ask about the group itself. */
    if (is_first_step && likely->last_group)
        walker.scope.flags = WALK_BELOW;
    file->disk.refuses_large_heaps = true;
    walker_visit(&walker, step);
    file->disk.refuses_large_heaps = false;
    if (is_first_step && !likely->was_group) /* the neighbours of a dataset are mostly datasets */
        likely->queue.expects_group = false;
    if (walker.has_met_large_group)
        likely_names_note_overflow(likely, is_first_step);
    else if (is_first_step && likely->is_large && likely->last_group)
        likely_names_note_members(likely);
    return walker.effort;
}
