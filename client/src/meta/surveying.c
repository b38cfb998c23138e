#include "client/src/meta/surveying.h"

#include "client/src/decode/unpack.h"
#include "client/src/meta/listing_page.h"
#include "client/src/meta/place.h"

#define MOST_LEVELS 128
/* Groups with several names can make a small file's tree grow exponentially. */
#define MOST_ITEMS ((size_t)1 << 22)

struct surveying {
    struct survey survey;
    VECTOR(struct survey_item) items;
    VECTOR(struct node *) held; /* what the items point into */
    struct arena arena;
};

/* The way from the root to an object. */
struct trail {
    struct surveying *surveying;
    const struct trail *above;
    const char *link;
    int level;
    /* Set once the link has been followed. */
    const struct place *place;
    size_t index;
};

static int hold(struct surveying *surveying, struct node *node)
{
    if (!vector_reserve(&surveying->held, 1))
        return FAIL_NO_MEMORY();
    node_ref(node);
    vector_push(&surveying->held, node);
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

static int add_item(struct surveying *surveying, struct object *object, struct survey_item item)
{
    if (surveying->items.count == MOST_ITEMS)
        return FAIL(H5C_ERR_LIMIT, "it has more than %zu objects and attributes", MOST_ITEMS);
    const struct layout *layout = item.layout;
    int rc = hold(surveying, &object->node);
    if (rc == H5C_OK && item.is_attribute) {
        size_t count = !layout->is_null;
        for (int axis = 0; axis < layout->rank; axis++)
            count *= layout->shape[axis];
        rc = unpack_into(&surveying->arena, layout->type, count, layout->compact, &item.elements);
    } else if (rc == H5C_OK && layout->kind == H5C_DATASET && layout->fill.size > 0) {
        rc = unpack_into(&surveying->arena, layout->type, 1, layout->fill, &item.elements);
    }
    vector_push(&surveying->items, item);
    return rc == H5C_OK && surveying->items.failed ? FAIL_NO_MEMORY() : rc;
}

static int add_attributes(const struct trail *owner, const struct listing_page *page,
                          struct query *queries)
{
    struct source *source = owner->place->source;
    for (size_t i = 0; i < page->n_entries; i++)
        queries[i] = attribute_query(source, owner->place->object, page->entries[i].name);
    int rc = answers_obtain(source->client, queries, page->n_entries);
    for (size_t i = 0; rc == H5C_OK && i < page->n_entries; i++) {
        struct object *attribute = (struct object *)queries[i].answer;
        struct survey_item item = {.name = page->entries[i].name,
                                   .parent = owner->index,
                                   .is_attribute = true,
                                   .layout = &attribute->layout};
        rc = attribute->status ? fail_again(attribute->status, attribute->cause)
                               : add_item(owner->surveying, attribute, item);
    }
    return rc;
}

static int visit(const struct place *place, void *context);

static int follow(const struct trail *group, const h5c_entry *entry, const char *name)
{
    struct trail trail = {group->surveying, group, entry->name, group->level + 1, NULL, 0};
    struct lookup lookup = {.name = name, .needs_shape = true, .work = visit, .context = &trail};
    int rc = entry->link == H5C_USER_LINK ? H5C_ERR_NO_DATASET
                                          : with_place(group->place->source, &lookup);
    bool dangles = entry->link != H5C_HARD_LINK && !trail.place &&
                   (rc == H5C_ERR_NO_DATASET || rc == H5C_ERR_NO_FILE);
    group->surveying->survey.has_dangling_link |= dangles;
    return dangles ? H5C_OK : rc;
}

static int add_members(const struct trail *group, const struct listing_page *page,
                       struct query *queries)
{
    struct source *source = group->place->source;
    const char *prefix = group->place->object->name;
    for (size_t i = 0; i < page->n_entries; i++) {
        const char *link = page->entries[i].name;
        char *name =
            arena_allocate(&group->surveying->arena, strlen(prefix) + strlen(link) + sizeof "/", 1);
        if (!name)
            return FAIL_NO_MEMORY();
        stpcpy(stpcpy(stpcpy(name, prefix), strcmp(prefix, "/") == 0 ? "" : "/"), link);
        queries[i] = object_query(source, name);
    }
    int rc = answers_obtain(source->client, queries, page->n_entries);
    for (size_t i = 0; rc == H5C_OK && i < page->n_entries; i++)
        rc = follow(group, &page->entries[i], queries[i].question.name);
    return rc;
}

static int add_page(const struct trail *owner, h5c_order order, struct listing_page *page)
{
    struct query *queries = calloc(page->n_entries + 1, sizeof *queries);
    if (!queries)
        return FAIL_NO_MEMORY();
    int rc = hold(owner->surveying, &page->node);
    if (rc == H5C_OK)
        rc = (order == ATTRIBUTES_AS_STORED ? add_attributes : add_members)(owner, page, queries);
    answers_release(queries, page->n_entries);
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
            n = ((struct listing_page *)page)->n_in_all;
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

/* A virtual dataset's present shape lasts only as long as its place. */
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
    struct surveying *surveying = trail->surveying;
    trail->place = place;
    trail->index = surveying->items.count;
    if (leads_back(trail))
        return H5C_OK;
    if (trail->level > MOST_LEVELS)
        return FAIL(H5C_ERR_LIMIT, "its groups are more than %d deep", MOST_LEVELS);
    struct survey_item item = {.name = trail->link,
                               .parent = trail->above ? trail->above->index : 0,
                               .layout = lasting_layout(&surveying->arena, place),
                               .is_elsewhere = source_is_dependency(place->source)};
    int rc = item.layout ? add_item(surveying, place->object, item) : FAIL_NO_MEMORY();
    if (rc == H5C_OK)
        rc = add_listed(trail, ATTRIBUTES_AS_STORED);
    if (rc || place->layout->kind != H5C_GROUP)
        return rc;
    rc = check_interruption(place->source->client);
    return rc ? rc : add_listed(trail, H5C_BY_CREATION);
}

static void clear(struct surveying *surveying)
{
    for (size_t i = 0; i < surveying->held.count; i++)
        node_unref(surveying->held.items[i]);
    vector_deinit(&surveying->held);
    vector_deinit(&surveying->items);
    arena_free(&surveying->arena);
    *surveying = (struct surveying){0};
}

static int survey_source(struct source *source, void *context)
{
    struct surveying *surveying = context;
    clear(surveying);
    struct trail root = {.surveying = surveying, .link = ""};
    int rc = answers_fetch_bundle(source, 0);
    if (rc == H5C_OK)
        rc = with_place(source, &(struct lookup){.name = "/", .work = visit, .context = &root});
    return rc;
}

int survey_take(h5c_client *client, const char *path, struct survey **survey)
{
    struct surveying *surveying = calloc(1, sizeof *surveying);
    if (!surveying)
        return FAIL_NO_MEMORY();
    int rc = with_source(client, path, survey_source, surveying);
    if (rc) {
        survey_free(&surveying->survey);
        return rc;
    }
    surveying->survey.items = surveying->items.items;
    surveying->survey.n_items = surveying->items.count;
    *survey = &surveying->survey;
    return H5C_OK;
}

void survey_free(struct survey *survey)
{
    struct surveying *surveying = CONTAINER_OF(survey, struct surveying, survey);
    clear(surveying);
    free(surveying);
}
