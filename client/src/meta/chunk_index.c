#include "client/src/meta/chunk_index.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* A written chunk and its entry in the index take at least about this much of a file. */
#define LEAST_CHUNK_BYTES 16
#define MOST_CHOSEN_OF_PAGE (CHUNKS_PER_PAGE / 8)

struct chunk_page {
    struct node node;
    struct part_key key;
    struct chunk_address addresses[];
};

/* The addresses of chosen chunks. The key has their numbers, so only an equal read finds them. */
struct chunk_choice {
    struct node node;
    size_t n_chunks;
    size_t first; /* the index of its first chunk among those that the read has chosen */
    struct part_key key;
    uint64_t numbers[]; /* as on the wire, and followed by their addresses */
};

uint64_t chunk_number(const struct layout *layout, const uint64_t *coordinates)
{
    uint64_t number = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        number = number * divide_up(layout->shape[axis], layout->chunk_shape[axis]) +
                 coordinates[axis] / layout->chunk_shape[axis];
    return number;
}

static uint64_t count_chunks(const struct layout *layout)
{
    uint64_t grid[H5C_MAX_RANK];
    return layout_chunk_grid(layout, grid);
}

bool chunk_grid_is_sparse(const struct source *source, const struct layout *layout)
{
    return count_chunks(layout) >
           MAX(source->file->stamp.size / LEAST_CHUNK_BYTES, CHUNKS_PER_PAGE);
}

static struct chunk_address address_from_wire(struct chunk_address sent)
{
    return (struct chunk_address){le64toh(sent.offset), le32toh(sent.size),
                                  le32toh(sent.skipped_filters)};
}

struct chunk_address chunk_page_address(const struct node *page, uint64_t number)
{
    return address_from_wire(
        ((const struct chunk_page *)page)->addresses[number % CHUNKS_PER_PAGE]);
}

static int fail_malformed(void)
{
    return FAIL(H5C_ERR_PROTOCOL, "the daemon's chunk addresses are malformed");
}

static int page_from_answer(struct query *query, int status, struct bytes body)
{
    if (status)
        return status;
    const struct object *object = (struct object *)query->parent;
    uint64_t first = query->question.page * CHUNKS_PER_PAGE;
    size_t length = MIN(count_chunks(&object->layout) - first, CHUNKS_PER_PAGE);
    if (body.size != length * sizeof(struct chunk_address))
        return fail_malformed();

    struct chunk_page *page = malloc(sizeof *page + body.size);
    if (!page)
        return FAIL_NO_MEMORY();
    node_init(&page->node, sizeof *page + body.size, node_free);
    memcpy(page->addresses, body.data, body.size);
    query_keep(query, &page->node, query_key(query, &page->key));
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

/* The index just past the chunks that share a page with `chunks[first]`. */
static size_t end_of_page(const struct chunk *chunks, size_t n_chunks, size_t first)
{
    size_t end = first + 1;
    while (end < n_chunks &&
           chunks[end].number / CHUNKS_PER_PAGE == chunks[first].number / CHUNKS_PER_PAGE)
        end++;
    return end;
}

static bool has_page(struct object *object, uint64_t number)
{
    struct part_key key = {PART_CHUNK_PAGE, number / CHUNKS_PER_PAGE};
    struct node *page = cache_find(&object->node, KEY_BYTES(key));
    node_unref(page);
    return page;
}

static struct bytes choice_key(const struct chunk_choice *choice)
{
    return (struct bytes){(const char *)&choice->key,
                          sizeof choice->key + choice->n_chunks * sizeof *choice->numbers};
}

static int choice_from_answer(struct query *query, int status, struct bytes body)
{
    struct chunk_choice *choice = query->context;
    if (status)
        return status;
    if (body.size != choice->n_chunks * sizeof(struct chunk_address))
        return fail_malformed();
    memcpy(choice->numbers + choice->n_chunks, body.data, body.size);
    return H5C_OK;
}

/* NULL if memory ran out. */
static struct chunk_choice *choice_new(struct chunk *const *chunks, size_t n)
{
    size_t size =
        sizeof(struct chunk_choice) + n * (sizeof(uint64_t) + sizeof(struct chunk_address));
    struct chunk_choice *choice = malloc(size);
    if (!choice)
        return NULL;
    node_init(&choice->node, size, node_free);
    choice->n_chunks = n;
    choice->key = (struct part_key){PART_CHUNK_PAGE, 0};
    for (size_t i = 0; i < n; i++)
        choice->numbers[i] = htole64(chunks[i]->number);
    return choice;
}

static void choice_apply(const struct node *node, struct chunk *const *chunks)
{
    const struct chunk_choice *choice = (const struct chunk_choice *)node;
    const struct chunk_address *addresses = (const void *)(choice->numbers + choice->n_chunks);
    for (size_t i = 0; i < choice->n_chunks; i++)
        chunks[i]->address = address_from_wire(addresses[i]);
}

/* The caller adds a handler. The numbers are as on the wire. */
static struct query chosen_query(struct source *source, const struct object *object,
                                 const uint64_t *numbers, size_t n)
{
    return (struct query){.source = source,
                          .question = {.kind = QUESTION_CHOSEN_CHUNKS,
                                       .name = object->name,
                                       .chosen = {(const char *)numbers, n * sizeof *numbers},
                                       .shape = object->layout.shape,
                                       .rank = object->layout.rank}};
}

static struct query choice_query(struct source *source, const struct object *object,
                                 struct chunk_choice *choice)
{
    struct query query = chosen_query(source, object, choice->numbers, choice->n_chunks);
    query.handler = choice_from_answer;
    query.context = choice;
    return query;
}

static int locate_chosen(struct source *source, struct object *object, struct chunk *const *chunks,
                         size_t n_chunks)
{
    query_vector queries = {0};
    int rc =
        vector_reserve(&queries, divide_up(n_chunks, CHUNKS_PER_PAGE)) ? H5C_OK : FAIL_NO_MEMORY();
    for (size_t i = 0; rc == H5C_OK && i < n_chunks; i += CHUNKS_PER_PAGE) {
        struct chunk_choice *choice = choice_new(chunks + i, MIN(n_chunks - i, CHUNKS_PER_PAGE));
        struct node *known = choice ? cache_find(&object->node, choice_key(choice)) : NULL;
        if (known) {
            choice_apply(known, chunks + i);
            node_unref(known);
            free(choice);
        } else if (choice) {
            choice->first = i;
            vector_push(&queries, choice_query(source, object, choice));
        } else {
            rc = FAIL_NO_MEMORY();
        }
    }
    if (rc == H5C_OK)
        rc = answers_obtain(source->client, queries.items, queries.count);
    for (size_t i = 0; i < queries.count; i++) {
        struct chunk_choice *choice = queries.items[i].context;
        struct node *node = &choice->node;
        if (rc == H5C_OK) {
            choice_apply(node, chunks + choice->first);
            node = cache_add(&source->client->layouts, &object->node, node, choice_key(choice));
        }
        node_unref(node);
    }
    answers_release(queries.items, queries.count);
    vector_deinit(&queries);
    return rc;
}

static int locate(struct source *source, struct object *object, struct chunk *chunks,
                  size_t n_chunks, bool may_choose)
{
    query_vector pages = {0};
    VECTOR(struct chunk *) chosen = {0};
    for (size_t i = 0, end; i < n_chunks; i = end) {
        end = end_of_page(chunks, n_chunks, i);
        if (may_choose && end - i <= MOST_CHOSEN_OF_PAGE && !has_page(object, chunks[i].number)) {
            for (; i < end; i++)
                vector_push(&chosen, &chunks[i]);
            continue;
        }
        struct query query = chunk_page_query(source, object, chunks[i].number);
        query.context = &chunks[i];
        vector_push(&pages, query);
    }
    int rc = pages.failed || chosen.failed
                 ? FAIL_NO_MEMORY()
                 : answers_obtain(source->client, pages.items, pages.count);
    for (size_t page = 0; rc == H5C_OK && page < pages.count; page++) {
        size_t i = (size_t)((struct chunk *)pages.items[page].context - chunks);
        for (size_t end = end_of_page(chunks, n_chunks, i); i < end; i++)
            chunks[i].address = chunk_page_address(pages.items[page].answer, chunks[i].number);
    }
    answers_release(pages.items, pages.count);
    vector_deinit(&pages);
    if (rc == H5C_OK && chosen.count > 0)
        rc = locate_chosen(source, object, chosen.items, chosen.count);
    vector_deinit(&chosen);
    return rc;
}

static bool are_newest(const struct object *object, const struct chunk *chunks, size_t n_chunks)
{
    const struct newest_chunks *newest = object->newest;
    return newest &&
           (n_chunks == 0 || (chunks->number >= newest->first &&
                              chunks[n_chunks - 1].number - newest->first < newest->n_chunks));
}

static struct chunk_address newest_address(const struct object *object, const struct chunk *chunk)
{
    return address_from_wire(object->newest->addresses[chunk->number - object->newest->first]);
}

int chunks_locate(struct source *source, struct object *object, struct chunk *chunks,
                  size_t n_chunks)
{
    if (are_newest(object, chunks, n_chunks)) {
        for (size_t i = 0; i < n_chunks; i++)
            chunks[i].address = newest_address(object, &chunks[i]);
        return H5C_OK;
    }
    bool may_choose = object->chunks_may_move || chunk_grid_is_sparse(source, &object->layout);
    int rc = locate(source, object, chunks, n_chunks, may_choose);
    /* The question fitted the layout, so these failures mean that the dataset has been replaced. */
    if (object->chunks_may_move && (rc == H5C_ERR_RANGE || rc == H5C_ERR_INVALID ||
                                    rc == H5C_ERR_NO_DATASET || rc == H5C_ERR_PROTOCOL))
        return FAIL(H5C_ERR_CHANGED, "the dataset was replaced while it was being read");
    return rc;
}

static int note_moves(struct query *query, int status, struct bytes body)
{
    struct chunk *chunks = query->context;
    size_t n = query->question.chosen.size / sizeof(uint64_t);
    if (status)
        return status;
    if (body.size != n * sizeof(struct chunk_address))
        return fail_malformed();
    for (size_t i = 0; i < n; i++) {
        struct chunk_address now, before = chunks[i].address;
        memcpy(&now, body.data + i * sizeof now, sizeof now);
        chunks[i].address = now = address_from_wire(now);
        chunks[i].has_moved = memcmp(&now, &before, sizeof now) != 0;
    }
    return H5C_OK;
}

/* Confirms chunks by the stamp, or by the blocks that gave their addresses. If false, ask. */
static bool is_confirmed_by_file(const struct source *source, const struct object *object,
                                 const struct chunk *chunks, size_t n_chunks)
{
    int fd = source->descriptor->fd;
    struct file_status status;
    /* A fresh stat also makes a network file system drop the cached pages that are out of date. */
    if (stat_fd(fd, STAT_FRESH, &status))
        return false;
    if (!source->within_tick && status_matches(&status, &source->file->stamp))
        return true;
    bool holds = are_newest(object, chunks, n_chunks);
    for (size_t i = 0; holds && i < n_chunks; i++) {
        struct chunk_address sent = newest_address(object, &chunks[i]);
        holds = sent.offset == chunks[i].address.offset && sent.size == chunks[i].address.size;
    }
    struct buffer room = {0};
    for (size_t i = 0; holds && i < object->newest->n_blocks; i++)
        holds = logged_block_holds(&object->newest->blocks[i], fd, &room);
    buffer_deinit(&room);
    return holds;
}

int chunks_confirm(struct source *source, struct object *object, struct chunk *chunks,
                   size_t n_chunks)
{
    for (size_t i = 0; i < n_chunks; i++)
        chunks[i].has_moved = false;
    if (is_confirmed_by_file(source, object, chunks, n_chunks))
        return H5C_OK;
    uint64_t *numbers = reallocarray(NULL, n_chunks + 1, sizeof *numbers);
    if (!numbers)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < n_chunks; i++)
        numbers[i] = htole64(chunks[i].number);
    query_vector queries = {0};
    vector_push(&queries, object_recheck_query(source, object));
    for (size_t i = 0; i < n_chunks; i += CHUNKS_PER_PAGE) {
        struct query query =
            chosen_query(source, object, numbers + i, MIN(n_chunks - i, CHUNKS_PER_PAGE));
        query.handler = note_moves;
        query.context = chunks + i;
        vector_push(&queries, query);
    }
    int rc = queries.failed ? FAIL_NO_MEMORY()
                            : answers_obtain(source->client, queries.items, queries.count);
    answers_release(queries.items, queries.count);
    vector_deinit(&queries);
    free(numbers);
    return rc;
}
