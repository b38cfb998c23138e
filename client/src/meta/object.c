#include "client/src/meta/object.h"

#include <stdlib.h>
#include <string.h>

/* If only a SWMR writer bars a direct read, allows one and returns true: it must be confirmed. */
static bool allow_direct_read(struct layout *layout)
{
    if (!layout->served_because || strcmp(layout->served_because, SERVED_UNLESS_CONFIRMED) != 0 ||
        layout->storage != H5C_CHUNKED || layout->type->has_pointers ||
        !layout_is_addressable(layout))
        return false;
    layout->served_because = NULL;
    return true;
}

static int parse(struct object *object, struct bytes body)
{
    if (object->status) {
        char *cause = msgpack_zone_malloc_no_align(answer_zone(&object->node), body.size + 1);
        if (!cause)
            return FAIL_NO_MEMORY();
        cause[body.size] = '\0';
        object->cause = memcpy(cause, body.data, body.size);
        return H5C_OK;
    }
    struct parser parser = {0};
    int rc = layout_parse(&parser, body, answer_zone(&object->node), &object->layout);
    parser_deinit(&parser);
    const struct layout *layout = &object->layout;
    if (rc == H5C_OK && object->attribute &&
        (layout->kind != H5C_DATASET || layout->storage != H5C_COMPACT || layout->served_because))
        rc = H5C_ERR_PROTOCOL;
    object->chunks_may_move = rc == H5C_OK && allow_direct_read(&object->layout);
    return PARSED(rc, "layout");
}

/* A failure is ignored: without the newest chunks, a read only takes more messages. */
static void take_newest(struct object *object, struct bytes body)
{
    struct newest_chunks *newest = msgpack_zone_malloc(answer_zone(&object->node), sizeof *newest);
    object->newest = newest && newest_chunks_parse(body, newest) ? newest : NULL;
    object->node.bytes += sizeof *newest;
}

/* A zone does not tell its size. Parsed numbers and types take several times their encoded size. */
static size_t estimate_zone_bytes(const struct object *object)
{
    const struct layout *layout = &object->layout;
    bool is_dense = object->status || !layout->type ||
                    (layout->storage != H5C_VIRTUAL && layout->type->n_members == 0);
    return answer_zone(&object->node)->chunk_size * (is_dense ? 2 : 6);
}

static int object_from_answer(struct query *query, int status, struct bytes body)
{
    /* Other failures may be temporary, so they are not cached. */
    if (status && status != H5C_ERR_NO_DATASET && status != H5C_ERR_UNSUPPORTED)
        return status;
    const char *name = query->question.name, *attribute = query->question.attribute;
    size_t name_size = strlen(name) + 1, zone_size = 64 + 2 * body.size;
    size_t size = sizeof(struct object) + name_size + (attribute ? strlen(attribute) + 1 : 0);
    struct object *object = answer_node_new(size, zone_size);
    if (!object)
        return FAIL_NO_MEMORY();
    *object = (struct object){.node = object->node, .status = status};
    memcpy(object->name, name, name_size);
    object->attribute =
        attribute ? memcpy(object->name + name_size, attribute, strlen(attribute) + 1) : NULL;
    int rc = parse(object, body);
    if (rc) {
        object_release(object);
        return rc;
    }
    if (object->chunks_may_move && query->newest_chunks.size > 0)
        take_newest(object, query->newest_chunks);
    object->node.bytes += estimate_zone_bytes(object);
    query_keep(query, &object->node,
               query->key.size ? query->key
                               : bytes_of_text(attribute ? object->attribute : object->name));
    return H5C_OK;
}

/* The root's links are not counted: every open asks about it, and counting can be slow. */
struct query object_query(struct source *source, const char *name)
{
    bool is_root = !name[0] || (name[0] == '/' && !name[1]);
    return (struct query){
        .source = source,
        .question = {.kind = QUESTION_DESCRIBE, .name = name, .skips_count = is_root},
        .handler = object_from_answer,
        .parent = &source->file->node};
}

struct query attribute_query(struct source *source, struct object *owner, const char *name)
{
    struct query query = object_query(source, owner->name);
    query.question.attribute = name;
    query.question.skips_count = false;
    query.parent = &owner->node;
    return query;
}

int group_count_links(struct source *source, const struct object *group, uint64_t *n_links)
{
    if ((*n_links = group->layout.n_links) != LINKS_UNCOUNTED)
        return H5C_OK;
    struct query query = object_query(source, group->name);
    query.question.skips_count = false;
    query.key = (struct bytes){"", 1}; /* no name has a NUL */
    struct object *counted;
    int rc = object_get(query, &counted);
    *n_links = counted ? counted->layout.n_links : 0;
    object_release(counted);
    return rc;
}

static int compare_but_for_shape(const struct layout *before, struct layout now)
{
    if (!allow_direct_read(&now) || now.rank != before->rank)
        return H5C_ERR_CHANGED;
    now.shape = before->shape;
    struct buffer a = {0}, b = {0};
    layout_encode(&a, before);
    layout_encode(&b, &now);
    int rc = a.failed || b.failed                                      ? H5C_ERR_NO_MEMORY
             : a.size == b.size && memcmp(a.data, b.data, a.size) == 0 ? H5C_OK
                                                                       : H5C_ERR_CHANGED;
    buffer_deinit(&a);
    buffer_deinit(&b);
    return rc;
}

static int recheck_answer(struct query *query, int status, struct bytes body)
{
    if (status && status != H5C_ERR_NO_DATASET)
        return status;
    const struct object *object = query->context;
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, 64 + 2 * body.size))
        return FAIL_NO_MEMORY();
    struct parser parser = {0};
    struct layout now;
    int rc = status ? status : layout_parse(&parser, body, &zone, &now);
    if (rc == H5C_OK)
        rc = compare_but_for_shape(&object->layout, now);
    parser_deinit(&parser);
    msgpack_zone_destroy(&zone);
    if (rc == H5C_ERR_NO_MEMORY)
        return FAIL_NO_MEMORY();
    return rc ? FAIL(H5C_ERR_CHANGED, "the dataset was replaced while it was being read") : H5C_OK;
}

struct query object_recheck_query(struct source *source, struct object *object)
{
    return (struct query){.source = source,
                          .question = {.kind = QUESTION_DESCRIBE, .name = object->name},
                          .handler = recheck_answer,
                          .context = object};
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
