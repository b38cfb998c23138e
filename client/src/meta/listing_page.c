#include "client/src/meta/listing_page.h"

#include <stdlib.h>

static void destroy_page(struct node *node)
{
    struct listing_page *page = CONTAINER_OF(node, struct listing_page, node);
    msgpack_zone_destroy(&page->zone);
    free(page);
}

static struct listing_page *read_page(struct cursor *in, uint64_t number, size_t body_size)
{
    uint64_t n_in_all = decode_uint(in, UINT64_MAX), first = number * ENTRIES_PER_PAGE;
    struct cursor entries = decode_array(in);
    size_t n = entries.left, size = sizeof(struct listing_page) + n * sizeof(h5c_entry);
    if (!cursor_require(in, n == MIN(n_in_all - MIN(first, n_in_all), ENTRIES_PER_PAGE)))
        return NULL;
    struct listing_page *page = malloc(size);
    if (!page || !msgpack_zone_init(&page->zone, body_size)) {
        free(page);
        cursor_require_memory(in, NULL);
        return NULL;
    }
    node_init(&page->node, size + body_size, destroy_page);
    page->n_in_all = n_in_all;
    page->n_entries = n;
    for (size_t i = 0; i < n; i++)
        entry_decode(&entries, &page->zone, &page->entries[i]);
    return page;
}

static int page_from_answer(struct query *query, int status, struct bytes body)
{
    if (status)
        return status;
    struct parser parser = {0};
    struct cursor in = parser_start(&parser, body, WIRE_MAX_VALUES);
    struct listing_page *page = read_page(&in, query->question.page, body.size);
    int rc = parser_status(&parser);
    parser_deinit(&parser);
    if (rc || !page) {
        node_unref((struct node *)page);
        return rc == H5C_ERR_PROTOCOL ? FAIL(rc, "the daemon's listing is malformed")
                                      : FAIL_NO_MEMORY();
    }
    page->key = query_part_key(query);
    query_keep(query, &page->node, KEY_BYTES(page->key));
    return H5C_OK;
}

struct query listing_page_query(struct source *source, struct object *owner, h5c_order order,
                                uint64_t page)
{
    return (struct query){
        .source = source,
        .question = {.kind = QUESTION_LIST, .name = owner->name, .order = order, .page = page},
        .handler = page_from_answer,
        .parent = &owner->node};
}
