#include "client/src/meta/chunk_index.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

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

uint64_t chunk_number(const struct layout *layout, const uint64_t *coordinates)
{
    uint64_t number = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        number = number * divide_up(layout->shape[axis], layout->chunk_shape[axis]) +
                 coordinates[axis] / layout->chunk_shape[axis];
    return number;
}

struct chunk_address chunk_page_address(const struct node *page, uint64_t number)
{
    struct chunk_address stored =
        ((const struct chunk_page *)page)->addresses[number % CHUNKS_PER_PAGE];
    return (struct chunk_address){le64toh(stored.offset), le32toh(stored.size),
                                  le32toh(stored.skipped_filters)};
}

static int page_from_answer(struct query *query, int status, struct bytes body)
{
    if (status)
        return status;
    const struct object *object = (struct object *)query->parent;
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
    page->key = query_part_key(query);
    memcpy(page->addresses, body.data, body.size);
    query_keep(query, &page->node, KEY_BYTES(page->key));
    return H5C_OK;
}

struct query chunk_page_query(struct source *source, struct object *object, uint64_t number)
{
    return (struct query){.source = source,
                          .question = {.kind = QUESTION_CHUNKS,
                                       .name = object->name,
                                       .page = number / CHUNKS_PER_PAGE,
                                       .shape = object->layout.shape,
                                       .rank = object->layout.rank},
                          .handler = page_from_answer,
                          .parent = &object->node};
}

static bool starts_page(const struct chunk *chunks, size_t i)
{
    return i == 0 || chunks[i].number / CHUNKS_PER_PAGE != chunks[i - 1].number / CHUNKS_PER_PAGE;
}

int chunks_locate(struct source *source, struct object *object, struct chunk *chunks,
                  size_t n_chunks)
{
    query_vector queries = {0};
    for (size_t i = 0; i < n_chunks; i++)
        if (starts_page(chunks, i))
            vector_push(&queries, chunk_page_query(source, object, chunks[i].number));
    int rc = queries.failed ? FAIL_NO_MEMORY()
                            : answers_obtain(source->client, queries.items, queries.count);
    for (size_t i = 0, n_pages = 0; rc == H5C_OK && i < n_chunks; i++) {
        n_pages += starts_page(chunks, i);
        chunks[i].address = chunk_page_address(queries.items[n_pages - 1].answer, chunks[i].number);
    }
    answers_release(queries.items, queries.count);
    vector_deinit(&queries);
    return rc;
}
