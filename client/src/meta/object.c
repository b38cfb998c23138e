#include "client/src/meta/object.h"

#include <stdlib.h>
#include <string.h>

#include "client/src/meta/answers.h"

static void destroy_object(struct node *node)
{
    struct object *object = CONTAINER_OF(node, struct object, node);
    msgpack_zone_destroy(&object->zone);
    free(object);
}

static int parse(struct object *object, struct bytes body)
{
    if (object->status) {
        char *cause = msgpack_zone_malloc_no_align(&object->zone, body.size + 1);
        if (!cause)
            return FAIL_NO_MEMORY();
        cause[body.size] = '\0';
        object->cause = memcpy(cause, body.data, body.size);
        return H5C_OK;
    }
    struct parser parser = {0};
    int rc = layout_parse(&parser, body, &object->zone, &object->layout);
    parser_deinit(&parser);
    const struct layout *layout = &object->layout;
    if (rc == H5C_OK && object->attribute &&
        (layout->kind != H5C_DATASET || layout->storage != H5C_COMPACT || layout->served_because))
        rc = H5C_ERR_PROTOCOL;
    if (rc == H5C_ERR_PROTOCOL)
        return FAIL(rc, "the daemon's layout is malformed");
    return rc ? FAIL_NO_MEMORY() : H5C_OK;
}

/* A zone does not tell. Numbers and types take several times the room that they do on the wire. */
static size_t estimate_zone_bytes(const struct object *object)
{
    const struct layout *layout = &object->layout;
    bool is_dense = object->status || !layout->type ||
                    (layout->storage != H5C_VIRTUAL && layout->type->n_members == 0);
    return object->zone.chunk_size * (is_dense ? 2 : 6);
}

int object_from_answer(struct query *query, int status, struct bytes body)
{
    /* Other failures may be the daemon's, and pass. */
    if (status && status != H5C_ERR_NO_DATASET && status != H5C_ERR_UNSUPPORTED)
        return status;
    const char *name = query->question.name, *attribute = query->question.attribute;
    size_t name_size = strlen(name) + 1, zone_size = 64 + 2 * body.size;
    size_t size = sizeof(struct object) + name_size + (attribute ? strlen(attribute) + 1 : 0);
    struct object *object = malloc(size);
    if (!object || !msgpack_zone_init(&object->zone, zone_size)) {
        free(object);
        return FAIL_NO_MEMORY();
    }
    node_init(&object->node, size, destroy_object);
    object->status = status;
    memcpy(object->name, name, name_size);
    object->attribute =
        attribute ? memcpy(object->name + name_size, attribute, strlen(attribute) + 1) : NULL;
    int rc = parse(object, body);
    if (rc) {
        object_release(object);
        return rc;
    }
    object->node.bytes += estimate_zone_bytes(object);
    const char *key = attribute ? object->attribute : object->name;
    cache_add(&query->source->client->layouts, query->subject, &object->node, key, strlen(key));
    *(struct object **)query->results = object;
    return H5C_OK;
}

struct query object_query(struct source *source, const char *name, struct object **object)
{
    return (struct query){.source = source,
                          .question = {.kind = QUESTION_DESCRIBE, .name = name},
                          .subject = &source->file->node,
                          .results = object};
}

static struct object *find_under(struct node *parent, const char *name)
{
    struct node *node = cache_find(parent, name, strlen(name));
    return node ? CONTAINER_OF(node, struct object, node) : NULL;
}

struct object *object_find(struct source *source, const char *name)
{
    return find_under(&source->file->node, name);
}

static int take_status(int status, struct object **object)
{
    if (*object && (*object)->status) {
        status = FAIL((*object)->status, "%s", (*object)->cause);
        object_release(*object);
        *object = NULL;
    }
    return status;
}

static int resolve(struct query *query)
{
    catalog_consider(query->source, 1);
    if (catalog_answer(query, object_from_answer))
        return query->status;
    return ask_all(query->source->client, query, 1, object_from_answer);
}

int object_get(struct source *source, const char *name, struct object **object)
{
    if ((*object = object_find(source, name)))
        return take_status(H5C_OK, object);
    struct query query = object_query(source, name, object);
    return take_status(resolve(&query), object);
}

int attribute_get(struct source *source, struct object *owner, const char *name,
                  struct object **attribute)
{
    if ((*attribute = find_under(&owner->node, name)))
        return take_status(H5C_OK, attribute);
    struct query query = object_query(source, owner->name, attribute);
    query.question.attribute = name;
    query.subject = &owner->node;
    return take_status(resolve(&query), attribute);
}

void object_release(struct object *object)
{
    if (object)
        node_unref(&object->node);
}
