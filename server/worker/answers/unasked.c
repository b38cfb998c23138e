#include "server/worker/answers/unasked.h"

#include <endian.h>

#include "proto/rpc/newest_chunks.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define CHUNKS_PER_EFFORT 32

static void keep(const struct question *question, struct buffer *body, struct extra_list *extras)
{
    static struct buffer encoded;
    question_encode(&encoded, question);
    if (!encoded.failed && !body->failed && encoded.size + body->size <= EXTRA_MAX_BYTES) {
        extra_encode(&extras->encoded, &(struct extra){buffer_bytes(&encoded), buffer_bytes(body)});
        extras->count++;
    }
    buffer_reset(&encoded);
}

static void add_first_chunks(const struct dataset *dataset, uint64_t most_chunks,
                             struct extra_list *extras)
{
    if (dataset->storage != H5C_CHUNKED || dataset->element->is_odd)
        return;
    uint64_t grid[H5C_MAX_RANK];
    uint64_t n_chunks = chunk_grid(dataset->rank, dataset->shape, dataset->chunk_shape, grid);
    if (n_chunks == 0 || n_chunks > most_chunks)
        return;
    struct question question = {.kind = QUESTION_CHUNKS,
                                .name = dataset->name,
                                .shape = dataset->shape,
                                .rank = dataset->rank};
    struct buffer body = {0};
    if (answer_chunks(dataset, &question, &body) == H5C_OK)
        keep(&question, &body, extras);
    buffer_deinit(&body);
    extras->effort += MIN(n_chunks, CHUNKS_PER_PAGE) / CHUNKS_PER_EFFORT;
}

/* Those that hold the last index along the first axis, unless they are too many. */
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

static void add_newest_chunks(const struct dataset *dataset, struct extra_list *extras)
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
    if (!body.failed) {
        extra_encode(&extras->encoded, &(struct extra){{"", 0}, buffer_bytes(&body)});
        extras->count++;
    }
    buffer_deinit(&body);
}

void unasked_follow_up(struct hdf5_file *file, const struct question *question,
                       struct extra_list *extras)
{
    if (question->kind != QUESTION_DESCRIBE || question->attribute)
        return;
    const struct dataset *dataset = dataset_if_open(file, question->name);
    if (dataset && file->disk.swmr && file->disk.is_logged)
        add_newest_chunks(dataset, extras);
    if (file->live)
        return;
    if (dataset)
        add_first_chunks(dataset, CHUNKS_PER_PAGE, extras);
    itinerary_note_ask(&file->itinerary, question->name, !dataset);
}

/* These two return false if the name is not of their kind. */
static bool describe_dataset(struct hdf5_file *file, const struct question *question,
                             msgpack_zone *zone, struct buffer *body, struct extra_list *extras)
{
    struct dataset *dataset = NULL;
    if (dataset_get(file, question->name, &dataset) == H5C_OK && dataset &&
        answer_describe(dataset, zone, body) == H5C_OK) {
        keep(question, body, extras);
        add_first_chunks(dataset, UINT64_MAX, extras);
    }
    return dataset;
}

static bool describe_group(struct hdf5_file *file, const struct question *question,
                           msgpack_zone *zone, struct buffer *body, struct extra_list *extras)
{
    struct named_object object;
    bool is_group = named_object_open(file, question->name, zone, &object) == H5C_OK &&
                    object.kind == H5C_GROUP;
    /* Counting the links of a large one could take long. */
    if (is_group && itinerary_enter(&file->itinerary, object.id, ".", question->name) &&
        answer_describe_object(&object, zone, body) == H5C_OK)
        keep(question, body, extras);
    named_object_close(&object);
    return is_group;
}

bool unasked_describe_next(struct hdf5_file *file, struct extra_list *extras)
{
    static struct buffer body;
    struct itinerary *itinerary = &file->itinerary;
    file->disk.refuses_large_heaps = true;
    struct question question = {QUESTION_DESCRIBE, .name = itinerary_next(itinerary, file->id)};
    if (question.name) {
        /* Neighbours are mostly alike, and a wrong guess costs as much as the answer. */
        msgpack_zone *zone = zone_new();
        for (int attempt = 0; attempt < 2; attempt++) {
            failure_reset();
            if ((itinerary->expects_group ? describe_group : describe_dataset)(file, &question,
                                                                               zone, &body, extras))
                break;
            itinerary->expects_group ^= true;
        }
        msgpack_zone_free(zone);
        buffer_reset(&body);
        extras->effort++;
    }
    file->disk.refuses_large_heaps = false;
    metadata_cache_adapt(file);
    return question.name;
}
