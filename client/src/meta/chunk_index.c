#include "client/src/meta/chunk_index.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "client/src/meta/answers.h"

struct chunk_page {
    struct node node;
    struct part_key key;
    struct chunk_address addresses[];
};

void chunk_grid(const struct layout *layout, uint64_t *grid)
{
    for (int axis = 0; axis < layout->rank; axis++)
        grid[axis] = divide_up(layout->shape[axis], layout->chunk_shape[axis]);
}

struct question chunk_page_question(const struct object *object, uint64_t page)
{
    return (struct question){.kind = QUESTION_CHUNKS,
                             .name = object->name,
                             .page = page,
                             .shape = object->layout.shape,
                             .rank = object->layout.rank};
}

static void copy_addresses(const struct chunk_page *page, struct chunk *chunks, size_t n_chunks)
{
    for (size_t i = 0; i < n_chunks; i++) {
        struct chunk_address stored = page->addresses[chunks[i].number % CHUNKS_PER_PAGE];
        chunks[i].address = (struct chunk_address){le64toh(stored.offset), le32toh(stored.size),
                                                   le32toh(stored.skipped_filters)};
    }
}

static int page_from_answer(struct query *query, int status, struct bytes body)
{
    if (status)
        return status;
    struct object *object = query->subject;
    uint64_t grid[H5C_MAX_RANK], n_chunks = 1, number = query->question.page;
    chunk_grid(&object->layout, grid);
    multiply_all(&n_chunks, grid, object->layout.rank);
    size_t length = MIN(n_chunks - number * CHUNKS_PER_PAGE, CHUNKS_PER_PAGE);
    if (body.size != length * sizeof(struct chunk_address))
        return FAIL(H5C_ERR_PROTOCOL, "the daemon's chunk addresses are malformed");

    struct chunk_page *page = malloc(sizeof *page + body.size);
    if (!page)
        return FAIL_NO_MEMORY();
    node_init(&page->node, sizeof *page + body.size, node_free);
    page->key = (struct part_key){PART_CHUNK_PAGE, number};
    memcpy(page->addresses, body.data, body.size);
    copy_addresses(page, query->results, query->n_results);
    cache_add(&query->source->client->layouts, &object->node, &page->node, &page->key,
              sizeof page->key);
    node_unref(&page->node);
    return H5C_OK;
}

void chunks_look_up(struct source *source, struct object *object, struct chunk *chunks,
                    size_t n_chunks, struct buffer *queries)
{
    for (size_t first = 0, end = 0; first < n_chunks; first = end) {
        struct part_key key = {PART_CHUNK_PAGE, chunks[first].number / CHUNKS_PER_PAGE};
        while (end < n_chunks && chunks[end].number / CHUNKS_PER_PAGE == key.number)
            end++;
        struct node *node = cache_find(&object->node, &key, sizeof key);
        if (node) {
            copy_addresses(CONTAINER_OF(node, struct chunk_page, node), chunks + first,
                           end - first);
            node_unref(node);
            continue;
        }
        struct query query = {.source = source,
                              .question = chunk_page_question(object, key.number),
                              .subject = object,
                              .results = chunks + first,
                              .n_results = end - first};
        if (!catalog_answer(&query, page_from_answer) || query.status)
            buffer_append(queries, &query, sizeof query);
    }
}

int chunks_ask(h5c_client *client, struct buffer *queries)
{
    int rc = queries->failed ? FAIL_NO_MEMORY()
                             : ask_all(client, (struct query *)queries->data,
                                       queries->size / sizeof(struct query), page_from_answer);
    buffer_deinit(queries);
    return rc;
}
