#include "h5ctools.h"

#include <stdlib.h>

#include "client/src/meta/chunk_index.h"

/* Of each dataset: 64 KiB of the daemon's memory. */
#define MOST_CHUNK_PAGES 16

struct preloading {
    struct preload *items;
    size_t n_items;
    bool for_daemon;
    struct object **objects;
    const char *culprit;
};

static int ignore_answer(struct query *query, int status, struct bytes body)
{
    (void)query, (void)body;
    return status;
}

static void add_chunk_queries(struct source *source, struct object *object, struct buffer *queries)
{
    const struct layout *layout = &object->layout;
    if (layout->storage != H5C_CHUNKED || layout->served_because)
        return;
    uint64_t grid[H5C_MAX_RANK], n_chunks = 1;
    chunk_grid(layout, grid);
    if (!multiply_all(&n_chunks, grid, layout->rank))
        return;
    uint64_t n_pages = MIN(divide_up(n_chunks, CHUNKS_PER_PAGE), MOST_CHUNK_PAGES);
    for (uint64_t page = 0; page < n_pages; page++) {
        struct query query = {.source = source, .question = chunk_page_question(object, page)};
        buffer_append(queries, &query, sizeof query);
    }
}

static int ask_list(h5c_client *client, struct buffer *queries, answer_handler *handler)
{
    size_t n_queries = queries->size / sizeof(struct query);
    if (queries->failed)
        return FAIL_NO_MEMORY();
    return n_queries ? ask_all(client, (struct query *)queries->data, n_queries, handler) : H5C_OK;
}

static int preload_from(struct source *source, void *context)
{
    struct preloading *preloading = context;
    struct buffer queries = {0};
    for (size_t i = 0; i < preloading->n_items; i++) {
        /* With chunks it is for the daemon's sake, which may have dropped what we still have. */
        preloading->objects[i] =
            preloading->for_daemon ? NULL : object_find(source, preloading->items[i].name);
        if (preloading->objects[i])
            continue;
        struct query query =
            object_query(source, preloading->items[i].name, &preloading->objects[i]);
        buffer_append(&queries, &query, sizeof query);
    }
    int rc = ask_list(source->client, &queries, object_from_answer);

    buffer_reset(&queries);
    preloading->culprit = NULL;
    for (size_t i = 0; i < preloading->n_items; i++) {
        struct preload *item = &preloading->items[i];
        struct object *object = preloading->objects[i];
        *item = (struct preload){.name = item->name};
        if (object && !object->status) {
            item->is_group = object->layout.kind == H5C_GROUP;
            item->is_dataset = object->layout.kind == H5C_DATASET;
            item->address = object->layout.address;
            if (item->is_dataset && preloading->for_daemon)
                add_chunk_queries(source, object, &queries);
        } else if (object && object->status != H5C_ERR_NO_DATASET && rc == H5C_OK) {
            rc = FAIL(object->status, "%s", object->cause);
            preloading->culprit = item->name;
        }
    }
    if (rc == H5C_OK)
        rc = ask_list(source->client, &queries, ignore_answer);
    buffer_deinit(&queries);
    for (size_t i = 0; i < preloading->n_items; i++)
        object_release(preloading->objects[i]);
    if (rc == H5C_OK && !file_is_settled(source->file))
        return FAIL(H5C_ERR_BUSY,
                    "the daemon keeps nothing of a file that is being written, of a family or "
                    "split file, or of one whose file system makes its timestamps up");
    return rc;
}

int tools_preload(h5c_client *client, const char *file, struct preload *items, size_t n_items,
                  bool for_daemon)
{
    PUBLIC_CALL;
    struct preloading preloading = {.items = items, .n_items = n_items, .for_daemon = for_daemon};
    preloading.objects = calloc(n_items, sizeof(struct object *));
    int rc = preloading.objects ? with_source(client, file, preload_from, &preloading)
                                : FAIL_NO_MEMORY();
    free(preloading.objects);
    return conclude(rc, file, preloading.culprit);
}
