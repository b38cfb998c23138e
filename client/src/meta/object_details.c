#include "client/src/meta/object_details.h"

#include "client/src/meta/listing_page.h"

#define KEY_PREFIX_BYTES 2
#define ZONE_BYTES 64

struct kept_details {
    struct node node;
    struct details details;
    char bytes[]; /* its key, and then the answer */
};

static int details_from_answer(struct query *query, int status, struct bytes body)
{
    if (status && status != H5C_ERR_UNSUPPORTED)
        return status;
    body.size = status ? 0 : body.size;
    size_t size = sizeof(struct kept_details) + query->key.size + body.size;
    struct kept_details *kept = answer_node_new(size, ZONE_BYTES + body.size / 2);
    if (!kept)
        return FAIL_NO_MEMORY();
    kept->node.bytes += ZONE_BYTES + body.size;
    char *copy = mempcpy(kept->bytes, query->key.data, query->key.size);
    if (body.size > 0)
        memcpy(copy, body.data, body.size);
    struct parser parser = {0};
    int rc = details_parse(&parser, query->question.aspect, (struct bytes){copy, body.size},
                           answer_zone(&kept->node), &kept->details);
    parser_deinit(&parser);
    if (rc) {
        node_unref(&kept->node);
        return PARSED(rc, "answer");
    }
    query_keep(query, &kept->node, (struct bytes){kept->bytes, query->key.size});
    return H5C_OK;
}

/* Most programs never use the file's details, so only the fact that they are empty is cached. */
static int keep_only_if_empty(struct query *query, int status, struct bytes body)
{
    return status || body.size == 0 ? details_from_answer(query, status, body) : H5C_OK;
}

static int obtain(struct source *source, const struct question *question, enum ask_mode mode,
                  answer_handler *handler, struct node **answer)
{
    struct query query = object_query(source, question->name);
    char key[KEY_PREFIX_BYTES + DETAILS_NAME_BYTES];
    if (question->kind != QUESTION_DESCRIBE) {
        size_t length = strnlen(question->name, DETAILS_NAME_BYTES);
        if (length == DETAILS_NAME_BYTES)
            return FAIL(H5C_ERR_LIMIT, "the name is too long to have details");
        /* The second byte is a NUL, which no name has, and no other key starts with these two. */
        key[0] = (char)(0x80 | question->aspect | question->order);
        key[1] = '\0';
        memcpy(key + KEY_PREFIX_BYTES, question->name, length);
        query.key = (struct bytes){key, KEY_PREFIX_BYTES + length};
        query.question = *question;
        query.handler = handler;
    }
    query.mode = mode;
    /* Only an answer about a settled version is sure to be about the pinned one. */
    if (source->file->fingerprint || file_is_settled(source->file)) {
        int rc = answer_obtain(query, answer);
        if (rc || file_is_settled(source->file))
            return rc;
    }
    return FAIL(H5C_ERR_BUSY, "nothing can be kept about the file yet");
}

int file_check_details(struct source *source)
{
    struct node *node = NULL;
    int rc = obtain(source, &(struct question){QUESTION_DETAILS, "", .aspect = ASPECT_FILE},
                    ASK_CACHED_ONLY, keep_only_if_empty, &node);
    if (rc == H5C_OK && node && ((struct kept_details *)node)->details.is_empty)
        rc = FAIL(H5C_ERR_UNSUPPORTED, "only libhdf5 can tell about this file");
    node_unref(node);
    if (rc == H5C_OK)
        source->file->has_details = true;
    return rc;
}

int pinned_look_up(struct source *source, const struct question *question, enum ask_mode mode,
                   struct node **answer)
{
    *answer = NULL;
    int rc = obtain(
        source, question, mode,
        question->kind == QUESTION_LIST ? listing_page_from_answer : details_from_answer, answer);
    const struct object *object = (struct object *)*answer;
    if (rc == H5C_OK && question->kind == QUESTION_DESCRIBE && object->status)
        rc = fail_again(object->status, object->cause);
    if (rc) {
        node_unref(*answer);
        *answer = NULL;
    }
    return rc;
}
