#include "server/worker/answers/unasked.h"

#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define CHUNKS_PER_EFFORT 32

/* Leaves the answer in `body`. False if it makes no extra. */
static bool add(struct hdf5_file *file, const struct question *question, struct buffer *body,
                struct extra_list *extras)
{
    static struct buffer encoded;
    buffer_reset(&encoded);
    buffer_reset(body);
    question_encode(&encoded, question);
    failure_reset();
    extras->effort++;
    if (encoded.failed || answer_question(file, question, body) ||
        encoded.size + body->size > EXTRA_MAX_BYTES)
        return false;
    extra_encode(&extras->encoded, &(struct extra){buffer_bytes(&encoded), buffer_bytes(body)});
    extras->count++;
    return true;
}

static void add_first_chunks(struct hdf5_file *file, const char *name, const struct layout *layout,
                             uint64_t most_chunks, struct extra_list *extras)
{
    static struct buffer body;
    if (layout->kind != H5C_DATASET || layout->storage != H5C_CHUNKED ||
        (layout->served_because && !layout->stored))
        return;
    uint64_t grid[H5C_MAX_RANK], n_chunks = 1;
    for (int axis = 0; axis < layout->rank; axis++)
        grid[axis] = divide_up(layout->shape[axis], layout->chunk_shape[axis]);
    if (!multiply_all(&n_chunks, grid, layout->rank) || n_chunks == 0 || n_chunks > most_chunks)
        return;
    struct question question = {
        .kind = QUESTION_CHUNKS, .name = name, .shape = layout->shape, .rank = layout->rank};
    add(file, &question, &body, extras);
    extras->effort += MIN(n_chunks, CHUNKS_PER_PAGE) / CHUNKS_PER_EFFORT;
}

/* Returns whether the layout in `body` is that of a group. */
static bool follow_layout(struct hdf5_file *file, const char *name, struct bytes body,
                          uint64_t most_chunks, struct extra_list *extras)
{
    static struct parser parser;
    msgpack_zone *zone = zone_new();
    struct layout layout;
    bool is_parsed = layout_parse(&parser, body, zone, &layout) == H5C_OK;
    if (is_parsed)
        add_first_chunks(file, name, &layout, most_chunks, extras);
    msgpack_zone_free(zone);
    return is_parsed && layout.kind == H5C_GROUP;
}

void unasked_follow_up(struct hdf5_file *file, const struct question *question, struct bytes body,
                       struct extra_list *extras)
{
    if (question->kind != QUESTION_DESCRIBE || question->attribute || file->live)
        return;
    bool is_group = body.size <= EXTRA_MAX_BYTES &&
                    follow_layout(file, question->name, body, CHUNKS_PER_PAGE, extras);
    itinerary_note_ask(&file->itinerary, question->name, is_group);
}

bool unasked_describe_next(struct hdf5_file *file, struct extra_list *extras)
{
    static struct buffer body;
    struct itinerary *itinerary = &file->itinerary;
    file->disk.refuses_large_heaps = true;
    const char *name = itinerary_next(itinerary, file->id);
    struct question question = {.kind = QUESTION_DESCRIBE, .name = name};
    if (name && add(file, &question, &body, extras) &&
        follow_layout(file, name, buffer_bytes(&body), UINT64_MAX, extras))
        itinerary_enter(itinerary, file->id, name);
    file->disk.refuses_large_heaps = false;
    metadata_cache_adapt(file);
    return name;
}
