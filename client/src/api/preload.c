/* Learns the layouts of many names in one file together. */
#include "client/src/file/transaction.h"
#include "client/src/meta/object.h"
#include "h5ctools.h"

struct preloading {
    struct preload *items;
    size_t n_items;
    struct query *queries;
};

static int preload_from(struct source *source, void *context)
{
    struct preloading *preloading = context;
    for (size_t i = 0; i < preloading->n_items; i++)
        preloading->queries[i] = object_query(source, preloading->items[i].name);
    int rc = answers_obtain(source->client, preloading->queries, preloading->n_items);
    for (size_t i = 0; i < preloading->n_items; i++) {
        const struct object *object = (struct object *)preloading->queries[i].answer;
        preloading->items[i].is_dataset =
            object && !object->status && object->layout.kind == H5C_DATASET;
    }
    answers_release(preloading->queries, preloading->n_items);
    return rc;
}

void tools_preload(h5c_client *client, const char *file, struct preload *items, size_t n_items)
{
    PUBLIC_CALL;
    struct preloading preloading = {items, n_items, calloc(n_items + 1, sizeof(struct query))};
    if (preloading.queries)
        with_source(client, file, preload_from, &preloading);
    free(preloading.queries);
}
