#include "client/src/meta/object.h"

#include <stdlib.h>
#include <string.h>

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

static int object_from_answer(struct query *query, int status, struct bytes body)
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
    query_keep(query, &object->node, bytes_of_text(attribute ? object->attribute : object->name));
    return H5C_OK;
}

struct query object_query(struct source *source, const char *name)
{
    return (struct query){.source = source,
                          .question = {.kind = QUESTION_DESCRIBE, .name = name},
                          .handler = object_from_answer,
                          .parent = &source->file->node};
}

struct query attribute_query(struct source *source, struct object *owner, const char *name)
{
    struct query query = object_query(source, owner->name);
    query.question.attribute = name;
    query.parent = &owner->node;
    return query;
}

int object_take(struct query *query, struct object **object)
{
    struct object *found = (struct object *)query->answer;
    int rc =
        found && found->status ? fail_again(found->status, found->cause) : query_outcome(query);
    *object = rc ? NULL : found;
    if (rc)
        answers_release(query, 1);
    return rc;
}

int object_get(struct query query, struct object **object)
{
    answers_obtain(query.source->client, &query, 1);
    return object_take(&query, object);
}

void object_release(struct object *object)
{
    node_unref((struct node *)object);
}

int check_is_dataset(const struct layout *layout)
{
    if (layout->kind == H5C_DATASET)
        return H5C_OK;
    return FAIL(H5C_ERR_NO_DATASET, "it is a %s, not a dataset",
                layout->kind == H5C_GROUP ? "group" : "named datatype");
}
