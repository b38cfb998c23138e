#include "client/src/object.h"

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
    if (rc == H5C_ERR_PROTOCOL)
        return FAIL(rc, "the daemon's layout is malformed");
    return rc ? FAIL_NO_MEMORY() : H5C_OK;
}

int object_from_answer(struct query *query, int status, struct bytes body)
{
    /* Other failures may be the daemon's, and pass. */
    if (status && status != H5C_ERR_NO_DATASET && status != H5C_ERR_UNSUPPORTED)
        return status;
    size_t name_size = strlen(query->question.name), zone_size = 64 + 2 * body.size;
    struct object *object = malloc(sizeof *object + name_size + 1);
    if (!object || !msgpack_zone_init(&object->zone, zone_size)) {
        free(object);
        return FAIL_NO_MEMORY();
    }
    node_init(&object->node, sizeof *object + name_size + 2 * zone_size, destroy_object);
    object->status = status;
    memcpy(object->name, query->question.name, name_size + 1);
    int rc = parse(object, body);
    if (rc) {
        object_release(object);
        return rc;
    }
    cache_add(&query->source->client->layouts, &query->source->file->node, &object->node,
              object->name, name_size);
    *(struct object **)query->results = object;
    return H5C_OK;
}

struct query object_query(struct source *source, const char *name, struct object **object)
{
    return (struct query){
        .source = source, .question = {.kind = QUESTION_DESCRIBE, .name = name}, .results = object};
}

struct object *object_find(struct source *source, const char *name)
{
    struct node *node = cache_find(&source->file->node, name, strlen(name));
    return node ? CONTAINER_OF(node, struct object, node) : NULL;
}

int object_get(struct source *source, const char *name, struct object **object)
{
    *object = object_find(source, name);
    int rc = H5C_OK;
    if (!*object) {
        struct query query = object_query(source, name, object);
        rc = ask_all(source->client, &query, 1, object_from_answer);
    }
    if (*object && (*object)->status) {
        rc = FAIL((*object)->status, "%s", (*object)->cause);
        object_release(*object);
        *object = NULL;
    }
    return rc;
}

void object_release(struct object *object)
{
    if (object)
        node_unref(&object->node);
}
