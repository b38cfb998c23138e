/* Learns layouts ahead of any read. */
#include "client/src/file/transaction.h"
#include "client/src/meta/chunk_index.h"
#include "h5ctools.h"
#include "proto/model/entry.h"

/* Of each dataset: 64 KiB of the daemon's memory. */
#define MOST_CHUNK_PAGES 16
#define NAMES_ZONE_BYTES (4 * KIB)

struct preloading {
    struct preload *items;
    size_t n_items;
    bool for_daemon;
    struct query *queries;
    const char *culprit;
};

static void want_chunk_pages(struct source *source, struct object *object, query_vector *queries)
{
    const struct layout *layout = &object->layout;
    if (layout->storage != H5C_CHUNKED || (layout->served_because && !layout->stored))
        return;
    uint64_t grid[H5C_MAX_RANK], n_chunks = layout_chunk_grid(layout, grid);
    for (uint64_t n = 0; n < MIN(n_chunks, MOST_CHUNK_PAGES * CHUNKS_PER_PAGE);
         n += CHUNKS_PER_PAGE)
        vector_push(queries, chunk_page_query(source, object, n));
}

/* Questions whose answers only the daemon is to keep. A listing leads to more, for the next round.
 */
struct browsing {
    query_vector next;
    msgpack_zone names;
};

/* What cannot be read now will say so to the program that wants it. */
static int ignore_answer(struct query *query, int status, struct bytes body)
{
    (void)query, (void)status, (void)body;
    return H5C_OK;
}

static int follow_listing(struct query *query, int status, struct bytes body)
{
    if (status)
        return H5C_OK;
    struct browsing *browsing = query->context;
    struct query next = *query;
    struct parser parser = {0};
    struct cursor in = parser_start(&parser, body, WIRE_MAX_VALUES);
    uint64_t n_in_all = decode_uint(&in, UINT64_MAX);
    struct cursor entries = decode_array(&in);
    if (entries.left == ENTRIES_PER_PAGE && ++next.question.page * ENTRIES_PER_PAGE < n_in_all)
        vector_push(&browsing->next, next);
    next.question = (struct question){.kind = QUESTION_DESCRIBE, .name = query->question.name};
    next.handler = ignore_answer;
    while (query->question.order == H5C_ATTRIBUTES && entries.left > 0 && cursor_ok(&in)) {
        next.question.attribute = decode_text(&entries, &browsing->names);
        vector_push(&browsing->next, next);
    }
    browsing->next.failed |= parser.out_of_memory;
    parser_deinit(&parser);
    return H5C_OK;
}

static void want_listing(struct browsing *browsing, struct source *source, const char *name,
                         h5c_order order)
{
    vector_push(&browsing->next,
                (struct query){.source = source,
                               .question = {.kind = QUESTION_LIST, .name = name, .order = order},
                               .handler = follow_listing,
                               .context = browsing});
}

static void want_details(struct browsing *browsing, struct source *source,
                         const struct object *object)
{
    struct query query = {.source = source,
                          .question = {.kind = QUESTION_DETAILS, .name = object->name},
                          .handler = ignore_answer};
    bool is_root = !object->name[strspn(object->name, "/")];
    for (enum aspect aspect = is_root ? ASPECT_FILE : ASPECT_HEADER; aspect <= ASPECT_ATTRIBUTES;
         aspect++) {
        query.question.aspect = aspect;
        if (aspect != ASPECT_SIZES && (aspect != ASPECT_LINKS || object->layout.kind == H5C_GROUP))
            vector_push(&browsing->next, query);
    }
}

/*
 * Has the daemon learn the objects' attributes, groups' links in the order that h5py lists, and
 * what the connector needs.
 */
static int browse(struct source *source, const struct query *objects, size_t n_objects)
{
    struct browsing browsing = {0};
    if (!msgpack_zone_init(&browsing.names, NAMES_ZONE_BYTES))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < n_objects; i++) {
        const struct object *object = (const struct object *)objects[i].answer;
        if (!object || object->status || object->layout.kind == KIND_ELSEWHERE)
            continue;
        want_details(&browsing, source, object);
        want_listing(&browsing, source, object->name, H5C_ATTRIBUTES);
        if (object->layout.kind == H5C_GROUP)
            want_listing(&browsing, source, object->name, H5C_BY_CREATION);
    }
    int rc = H5C_OK;
    while (rc == H5C_OK && browsing.next.count > 0 && !browsing.next.failed) {
        query_vector round = browsing.next;
        browsing.next = (query_vector){0};
        rc = answers_obtain(source->client, round.items, round.count);
        answers_release(round.items, round.count);
        vector_deinit(&round);
    }
    if (rc == H5C_OK && browsing.next.failed)
        rc = FAIL_NO_MEMORY();
    vector_deinit(&browsing.next);
    msgpack_zone_destroy(&browsing.names);
    return rc;
}

static int preload_from(struct source *source, void *context)
{
    struct preloading *preloading = context;
    /* The daemon may have dropped what we still have, so that goes under a parent of its own. */
    struct node *parent = preloading->for_daemon ? malloc(sizeof *parent) : NULL;
    if (parent)
        node_init(parent, sizeof *parent, node_free);
    for (size_t i = 0; i < preloading->n_items; i++) {
        preloading->queries[i] = object_query(source, preloading->items[i].name);
        preloading->queries[i].parent = parent ? parent : &source->file->node;
    }
    int rc = answers_obtain(source->client, preloading->queries, preloading->n_items);

    query_vector pages = {0};
    preloading->culprit = NULL;
    for (size_t i = 0; i < preloading->n_items; i++) {
        struct preload *item = &preloading->items[i];
        struct object *object = (struct object *)preloading->queries[i].answer;
        *item = (struct preload){.name = item->name};
        if (object && !object->status) {
            item->is_group = object->layout.kind == H5C_GROUP;
            item->is_dataset = object->layout.kind == H5C_DATASET;
            item->address = object->layout.address;
            if (item->is_dataset && preloading->for_daemon)
                want_chunk_pages(source, object, &pages);
        } else if (object && object->status != H5C_ERR_NO_DATASET && rc == H5C_OK) {
            rc = fail_again(object->status, object->cause);
            preloading->culprit = item->name;
        }
    }
    if (rc == H5C_OK)
        rc = pages.failed ? FAIL_NO_MEMORY()
                          : answers_obtain(source->client, pages.items, pages.count);
    if (rc == H5C_OK && preloading->for_daemon && file_is_settled(source->file))
        rc = browse(source, preloading->queries, preloading->n_items);
    answers_release(pages.items, pages.count);
    vector_deinit(&pages);
    answers_release(preloading->queries, preloading->n_items);
    node_unref(parent);
    if (rc == H5C_OK && preloading->for_daemon && !file_is_settled(source->file))
        return FAIL(H5C_ERR_BUSY,
                    "the daemon keeps nothing of a file that is being written, of a family or "
                    "split file, or of one whose file system makes its timestamps up");
    return rc;
}

int tools_preload(h5c_client *client, const char *file, struct preload *items, size_t n_items,
                  bool for_daemon)
{
    PUBLIC_CALL;
    struct preloading preloading = {items, n_items, for_daemon,
                                    calloc(n_items + 1, sizeof(struct query)), NULL};
    int rc = preloading.queries ? with_source(client, file, preload_from, &preloading)
                                : FAIL_NO_MEMORY();
    free(preloading.queries);
    return call_result(rc, file, preloading.culprit);
}
