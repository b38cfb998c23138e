#include "client/src/meta/recall.h"

#include <stdlib.h>

#define KEY_PREFIX_BYTES 2
#define ZONE_BYTES 64

static void destroy_details(struct node *node)
{
    struct kept_details *kept = (struct kept_details *)node;
    msgpack_zone_destroy(&kept->zone);
    free(kept);
}

static int details_from_answer(struct query *query, int status, struct bytes body)
{
    if (status && status != H5C_ERR_UNSUPPORTED)
        return status;
    body.size = status ? 0 : body.size;
    size_t size = sizeof(struct kept_details) + query->key.size + body.size;
    struct kept_details *kept = malloc(size);
    if (!kept || !msgpack_zone_init(&kept->zone, ZONE_BYTES + body.size / 2)) {
        free(kept);
        return FAIL_NO_MEMORY();
    }
    node_init(&kept->node, size + ZONE_BYTES + body.size, destroy_details);
    char *copy = mempcpy(kept->bytes, query->key.data, query->key.size);
    if (body.size > 0)
        memcpy(copy, body.data, body.size);
    struct parser parser = {0};
    int rc = details_parse(&parser, query->question.aspect, (struct bytes){copy, body.size},
                           &kept->zone, &kept->details);
    parser_deinit(&parser);
    kept->node.bytes += kept->details.n_members * sizeof *kept->details.members;
    if (rc) {
        node_unref(&kept->node);
        return rc == H5C_ERR_PROTOCOL ? FAIL(rc, "the daemon's profile is malformed")
                                      : FAIL_NO_MEMORY();
    }
    query_keep(query, &kept->node, (struct bytes){kept->bytes, query->key.size});
    return H5C_OK;
}

/* Only what is settled is sure to be about the pinned version. */
static int recall(struct query query, enum reach reach, struct node **answer)
{
    const struct file *file = query.source->file;
    *answer = NULL;
    query.reach = reach;
    if (file->fingerprint || file_is_settled(file)) {
        int rc = answer_obtain(query, answer);
        if (rc || file_is_settled(file))
            return rc;
    }
    node_unref(*answer);
    *answer = NULL;
    return FAIL(H5C_ERR_BUSY, "nothing can be kept about the file yet");
}

static int seek_details(struct source *source, const char *name, enum aspect aspect,
                        enum reach reach, answer_handler *handler, struct kept_details **kept)
{
    /* No name has a NUL, and no other key starts with these two. */
    char key[KEY_PREFIX_BYTES + DETAILS_NAME_BYTES];
    size_t length = strnlen(name, DETAILS_NAME_BYTES);
    if (length == DETAILS_NAME_BYTES)
        return FAIL(H5C_ERR_LIMIT, "the name is too long to have a profile");
    key[0] = (char)(0x80 | aspect);
    key[1] = '\0';
    memcpy(key + KEY_PREFIX_BYTES, name, length);
    struct query query = {.source = source,
                          .question = {.kind = QUESTION_DETAILS, .name = name, .aspect = aspect},
                          .handler = handler,
                          .parent = &source->file->node,
                          .key = {key, KEY_PREFIX_BYTES + length}};
    return recall(query, reach, (struct node **)kept);
}

int recall_details(struct source *source, const char *name, enum aspect aspect, enum reach reach,
                   struct kept_details **kept)
{
    return seek_details(source, name, aspect, reach, details_from_answer, kept);
}

/* Most programs never want what is in it. */
static int keep_only_if_empty(struct query *query, int status, struct bytes body)
{
    return status || body.size == 0 ? details_from_answer(query, status, body) : H5C_OK;
}

int recall_file(struct source *source)
{
    struct kept_details *kept = NULL;
    int rc = seek_details(source, "", ASPECT_FILE, REACH_DAEMON, keep_only_if_empty, &kept);
    if (kept && kept->details.is_empty)
        rc = FAIL(H5C_ERR_UNSUPPORTED, "only libhdf5 can tell about this file");
    node_unref((struct node *)kept);
    if (rc == H5C_OK)
        source->file->has_details = true;
    return rc;
}

int recall_object(struct source *source, const char *name, enum reach reach, struct object **object)
{
    int rc = recall(object_query(source, name), reach, (struct node **)object);
    if (rc || !(*object)->status)
        return rc;
    rc = fail_again((*object)->status, (*object)->cause);
    object_release(*object);
    *object = NULL;
    return rc;
}
