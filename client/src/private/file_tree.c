/* Gathers every object and attribute of one version of a file, for the xarray engine. */
#include "h5ctools.h"

#include "client/src/decode/unpack.h"
#include "client/src/meta/listing_page.h"
#include "client/src/meta/place.h"

#define MOST_LEVELS 128
/* Groups with several names can make a small file's tree grow exponentially. */
#define MOST_ITEMS ((size_t)1 << 22)

struct gathering {
    struct file_tree tree;
    VECTOR(struct tree_item) items;
    VECTOR(struct node *) held; /* what the items point into */
    struct arena arena;
};

/* One step on the path from the root to an object. */
struct trail {
    struct gathering *gathering;
    const struct trail *above;
    const char *link;
    int level;
    /* Set once the link has been followed. */
    const struct place *place;
};

static int hold(struct gathering *gathering, struct node *node)
{
    if (!vector_reserve(&gathering->held, 1))
        return FAIL_NO_MEMORY();
    node_ref(node);
    vector_push(&gathering->held, node);
    return H5C_OK;
}

static int unpack_into(struct arena *arena, const h5c_datatype *type, size_t count,
                       struct bytes values, const char **elements)
{
    struct unpacked unpacked;
    int rc = unpack_values(type, count, values, arena, &unpacked);
    *elements = unpacked.elements;
    if (rc == H5C_OK && unpacked.allocation &&
        !(*elements = arena_copy(arena, unpacked.allocation, MAX(count * type->size, 1))))
        rc = FAIL_NO_MEMORY();
    free(unpacked.allocation);
    return rc;
}

static int add_item(struct gathering *gathering, struct object *object, struct tree_item item)
{
    if (gathering->items.count == MOST_ITEMS)
        return FAIL(H5C_ERR_LIMIT, "it has more than %zu objects and attributes", MOST_ITEMS);
    const struct layout *layout = item.layout;
    int rc = hold(gathering, &object->node);
    if (rc == H5C_OK && item.is_attribute)
        rc = unpack_into(&gathering->arena, layout->type, layout_count(layout), layout->compact,
                         &item.elements);
    else if (rc == H5C_OK && layout->kind == H5C_DATASET && layout->fill.size > 0)
        rc = unpack_into(&gathering->arena, layout->type, 1, layout->fill, &item.elements);
    vector_push(&gathering->items, item);
    return rc == H5C_OK && gathering->items.failed ? FAIL_NO_MEMORY() : rc;
}

static int add_attributes(const struct trail *owner, const struct listing_page *page,
                          struct query *queries)
{
    struct source *source = owner->place->source;
    for (size_t i = 0; i < page->listing.n_entries; i++)
        queries[i] =
            attribute_query(source, owner->place->object, page->listing.entries[i].basic.name);
    int rc = answers_obtain(source->client, queries, page->listing.n_entries);
    for (size_t i = 0; rc == H5C_OK && i < page->listing.n_entries; i++) {
        struct object *attribute = (struct object *)queries[i].answer;
        struct tree_item item = {.name = page->listing.entries[i].basic.name,
                                 .is_attribute = true,
                                 .layout = &attribute->layout};
        rc = attribute->status ? fail_again(attribute->status, attribute->cause)
                               : add_item(owner->gathering, attribute, item);
    }
    return rc;
}

static int visit(const struct place *place, void *context);

static int follow(const struct trail *group, const h5c_entry *entry, const char *name)
{
    struct trail trail = {group->gathering, group, entry->name, group->level + 1, NULL};
    struct lookup lookup = {.name = name, .needs_shape = true, .work = visit, .context = &trail};
    int rc = entry->link == H5C_USER_LINK ? H5C_ERR_NO_DATASET
                                          : with_place(group->place->source, &lookup);
    bool dangles = entry->link != H5C_HARD_LINK && !trail.place &&
                   (rc == H5C_ERR_NO_DATASET || rc == H5C_ERR_NO_FILE);
    group->gathering->tree.has_dangling_link |= dangles;
    return dangles ? H5C_OK : rc;
}

static int add_members(const struct trail *group, const struct listing_page *page,
                       struct query *queries)
{
    struct source *source = group->place->source;
    const char *prefix = group->place->object->name;
    for (size_t i = 0; i < page->listing.n_entries; i++) {
        const char *link = page->listing.entries[i].basic.name;
        char *name =
            arena_allocate(&group->gathering->arena, strlen(prefix) + strlen(link) + sizeof "/", 1);
        if (!name)
            return FAIL_NO_MEMORY();
        stpcpy(stpcpy(stpcpy(name, prefix), strcmp(prefix, "/") == 0 ? "" : "/"), link);
        queries[i] = object_query(source, name);
    }
    int rc = answers_obtain(source->client, queries, page->listing.n_entries);
    for (size_t i = 0; rc == H5C_OK && i < page->listing.n_entries; i++)
        rc = follow(group, &page->listing.entries[i].basic, queries[i].question.name);
    return rc;
}

static int add_page(const struct trail *owner, h5c_order order, struct listing_page *page)
{
    struct query *queries = calloc(page->listing.n_entries + 1, sizeof *queries);
    if (!queries)
        return FAIL_NO_MEMORY();
    int rc = hold(owner->gathering, &page->node);
    if (rc == H5C_OK)
        rc = (order == ATTRIBUTES_AS_STORED ? add_attributes : add_members)(owner, page, queries);
    answers_release(queries, page->listing.n_entries);
    free(queries);
    return rc;
}

static int add_listed(const struct trail *owner, h5c_order order)
{
    const struct place *place = owner->place;
    int rc = H5C_OK;
    for (uint64_t number = 0, n = 1; rc == H5C_OK && number * ENTRIES_PER_PAGE < n; number++) {
        struct node *page;
        rc = answer_obtain(listing_page_query(place->source, place->object, order, number), &page);
        if (rc == H5C_OK) {
            n = ((struct listing_page *)page)->listing.n_in_all;
            rc = add_page(owner, order, (struct listing_page *)page);
        }
        node_unref(page);
    }
    return rc;
}

static bool leads_back(const struct trail *trail)
{
    const struct place *here = trail->place;
    for (const struct trail *above = trail->above; above; above = above->above)
        if (above->place->layout->address == here->layout->address &&
            stamp_same_file(&above->place->source->file->stamp, &here->source->file->stamp))
            return true;
    return false;
}

/* Copies a virtual dataset's layout, since its present shape is freed with the place. */
static const struct layout *lasting_layout(struct arena *arena, const struct place *place)
{
    if (place->layout == &place->object->layout)
        return place->layout;
    struct layout *layout = arena_allocate(arena, 1, sizeof *layout);
    uint64_t *shape = arena_allocate(arena, H5C_MAX_RANK, sizeof *shape);
    if (!layout || !shape)
        return NULL;
    *layout = place->object->layout;
    for (int axis = 0; axis < layout->rank; axis++)
        shape[axis] = place->layout->shape[axis];
    layout->shape = shape;
    return layout;
}

static int visit(const struct place *place, void *context)
{
    struct trail *trail = context;
    struct gathering *gathering = trail->gathering;
    trail->place = place;
    if (leads_back(trail))
        return H5C_OK;
    if (trail->level > MOST_LEVELS)
        return FAIL(H5C_ERR_LIMIT, "its groups are more than %d deep", MOST_LEVELS);
    struct tree_item item = {.name = trail->link,
                             .depth = (size_t)trail->level,
                             .layout = lasting_layout(&gathering->arena, place),
                             .is_elsewhere = source_is_dependency(place->source)};
    int rc = item.layout ? add_item(gathering, place->object, item) : FAIL_NO_MEMORY();
    if (rc == H5C_OK)
        rc = add_listed(trail, ATTRIBUTES_AS_STORED);
    if (rc || place->layout->kind != H5C_GROUP)
        return rc;
    rc = check_interruption(place->source->client);
    return rc ? rc : add_listed(trail, H5C_BY_CREATION);
}

static void clear(struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->held.count; i++)
        node_unref(gathering->held.items[i]);
    vector_deinit(&gathering->held);
    vector_deinit(&gathering->items);
    arena_free(&gathering->arena);
    *gathering = (struct gathering){0};
}

static int gather(struct source *source, void *context)
{
    struct gathering *gathering = context;
    clear(gathering);
    source->wants_all = true;
    struct trail root = {.gathering = gathering, .link = ""};
    return with_place(source, &(struct lookup){.name = "/", .work = visit, .context = &root});
}

int tools_read_tree(h5c_client *client, const char *file, struct file_tree **tree)
{
    PUBLIC_CALL;
    struct gathering *gathering = calloc(1, sizeof *gathering);
    int rc = gathering ? with_source(client, file, gather, gathering) : FAIL_NO_MEMORY();
    *tree = (struct file_tree *)gathering;
    if (rc == H5C_OK) {
        gathering->tree.items = gathering->items.items;
        gathering->tree.n_items = gathering->items.count;
    }
    return call_result(rc, file, NULL);
}

void tools_free_tree(struct file_tree *tree)
{
    DEFER_CANCELLATION;
    if (tree)
        clear((struct gathering *)tree);
    free(tree);
}
