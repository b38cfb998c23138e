#include "client/src/meta/listing_page.h"

int listing_page_from_answer(struct query *query, int status, struct bytes body)
{
    if (status)
        return status;
    const struct question *question = &query->question;
    struct bytes key = query_key(query, &(struct part_key){0});
    struct listing_page *page =
        answer_node_new(sizeof *page + key.size, 2 * sizeof(struct listed_entry) + body.size);
    if (!page)
        return FAIL_NO_MEMORY();
    page->number = question->page;
    struct parser parser = {0};
    int rc = listing_parse(&parser, question->order, question->page, body, answer_zone(&page->node),
                           &page->listing);
    parser_deinit(&parser);
    if (rc) {
        node_unref(&page->node);
        return PARSED(rc, "listing");
    }
    page->node.bytes += body.size + page->listing.n_entries * sizeof(struct listed_entry) *
                                        (page->listing.by_name ? 3 : 1);
    query_keep(query, &page->node, (struct bytes){memcpy(page->key, key.data, key.size), key.size});
    return H5C_OK;
}

struct query listing_page_query(struct source *source, struct object *owner, h5c_order order,
                                uint64_t page)
{
    return (struct query){
        .source = source,
        .question = {.kind = QUESTION_LIST, .name = owner->name, .order = order, .page = page},
        .handler = listing_page_from_answer,
        .parent = &owner->node};
}

struct query link_query(struct source *source, struct object *group, const char *name)
{
    return (struct query){.source = source,
                          .question = {.kind = QUESTION_LINK, .name = group->name, .link = name},
                          .handler = listing_page_from_answer,
                          .parent = &group->node,
                          .key = {name, strlen(name) + 1}}; /* an attribute's key has no NUL */
}
