#include "client/src/meta/answers.h"

#include <stdlib.h>

#include "client/src/daemon/connection.h"
#include "client/src/meta/object.h"
#include "proto/rpc/catalog.h"
#include "proto/wire/segment.h"

/* Replies that the daemon gave from memory show that it knows more of the file than we do. */
#define LEAST_KNOWN_REPLIES 16
#define LEAST_WANTED 128
/* Its pages are shared. This stands for one of the process's limited number of mappings. */
#define CATALOG_CHARGE (64 * KIB)

struct catalog {
    struct node node;
    struct bytes content;
    uint64_t n_answers;
};

static const struct part_key key = {PART_CATALOG, 0};

static void destroy_catalog(struct node *node)
{
    struct catalog *catalog = CONTAINER_OF(node, struct catalog, node);
    segment_unmap(&catalog->content);
    free(catalog);
}

static void adopt(struct source *source, struct node *previous, struct reply *reply)
{
    uint64_t n_answers = decode_uint(&reply->values, UINT64_MAX);
    size_t size = decode_uint(&reply->values, CATALOG_MAX_BYTES);
    struct catalog *catalog = size && reply->frame.n_fds == 1 ? malloc(sizeof *catalog) : NULL;
    if (!catalog)
        return;
    node_init(&catalog->node, CATALOG_CHARGE, destroy_catalog);
    catalog->n_answers = n_answers;
    if (segment_map(reply->frame.fds[0], size, &catalog->content) == 0) {
        if (previous)
            cache_remove(previous);
        cache_add(&source->client->layouts, &source->file->node, &catalog->node, &key, sizeof key);
        source->file->has_catalog = true;
        source_heed(source, 0); /* only a settled version has one */
    }
    node_unref(&catalog->node);
}

static int exchange(struct connection *connection, struct source *source, struct node *previous)
{
    struct buffer *out = request_begin(&connection->channel, OP_CATALOG, 0, 3);
    struct claim claim = file_claim(source->file);
    stamp_encode(out, &claim.stamp);
    encode_uint(out, previous ? CONTAINER_OF(previous, struct catalog, node)->n_answers : 0);
    claim_encode_rest(out, &claim);
    channel_lend_fd(&connection->channel, source->descriptor->fd);
    if (channel_end(&connection->channel))
        return H5C_ERR_NO_MEMORY;
    struct reply reply;
    int rc =
        connection_await(connection, monotonic_ns() + MIN(source->client->timeout, SECOND), &reply);
    if (rc == H5C_OK && reply.status == H5C_OK)
        adopt(source, previous, &reply);
    for (size_t i = 0; rc == H5C_OK && i < reply.frame.n_fds; i++)
        fd_close(&reply.frame.fds[i]);
    return rc;
}

/* Any failure here is left for the ordinary questions to meet. */
void catalog_consider(struct source *source, size_t n_wanted)
{
    struct file *file = source->file;
    if (file->state == FILE_LIVE ||
        (n_wanted < LEAST_WANTED && file->n_known_replies < LEAST_KNOWN_REPLIES))
        return;
    file->n_known_replies = 0;
    struct connection *connection;
    if (source_need_descriptor(source) || !descriptor_is_intact(source->descriptor) ||
        connection_acquire(source->client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection))
        return;
    struct node *previous = cache_find(&file->node, &key, sizeof key);
    int rc = exchange(connection, source, previous);
    (rc ? connection_discard : connection_release)(source->client, connection);
    node_unref(previous);
}

bool catalog_answer(struct query *query, answer_handler *handler)
{
    struct file *file = query->source->file;
    struct node *node = file->has_catalog ? cache_find(&file->node, &key, sizeof key) : NULL;
    if (!node)
        return false;
    struct buffer question = {0};
    struct answer answer;
    query_encode(&question, query);
    bool found = !question.failed && catalog_find(CONTAINER_OF(node, struct catalog, node)->content,
                                                  buffer_bytes(&question), &answer);
    if (found) {
        if (answer.status)
            set_cause("%.*s", (int)MIN(answer.body.size, INT_MAX), answer.body.data);
        query->status = handler(query, answer.status, answer.body);
    }
    buffer_deinit(&question);
    node_unref(node);
    return found;
}
