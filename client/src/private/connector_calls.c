#include "h5cconnector.h"

#include "client/src/daemon/background_asks.h"
#include "client/src/decode/unpack.h"
#include "client/src/meta/chunk_index.h"
#include "client/src/meta/object_details.h"

void tools_check_filters(h5c_client *client, bool (*program_has_filter)(unsigned id))
{
    client->program_has_filter = program_has_filter;
}

int tools_look_up(h5c_client *client, const h5c_file *file, const struct question *question,
                  enum ask_mode mode, const void **answer)
{
    if (!question && file->has_details)
        return H5C_OK;
    PUBLIC_CALL;
    struct source source = {.client = client, .name = file->name};
    struct node *node = NULL;
    int rc = source_open_from(&source, (h5c_file *)file);
    if (rc == H5C_OK) {
        rc =
            question ? pinned_look_up(&source, question, mode, &node) : file_check_details(&source);
        source_close(&source);
    }
    if (question)
        *answer = node ? node + 1 : NULL;
    return rc;
}

static int answer_with(struct query *query, struct bytes body)
{
    query_answer(query, &(struct answer){.body = body});
    return query_outcome(query);
}

int tools_teach(h5c_client *client, h5c_file *file, const char *name, const struct layout *layout,
                const struct chunk_address *chunks, size_t n_chunks)
{
    PUBLIC_CALL;
    struct source source = {.client = client, .name = file->name};
    int rc = source_open_from(&source, file);
    if (rc)
        return rc;
    struct buffer encoded = {0};
    layout_encode(&encoded, layout);
    struct query queries[2] = {object_query(&source, name)};
    rc = !encoded.failed && source_settle(&source) ? answer_with(queries, buffer_bytes(&encoded))
                                                   : H5C_ERR_BUSY;
    if (rc == H5C_OK) {
        queries[1] = chunk_page_query(&source, (struct object *)queries->answer, 0);
        rc = answer_with(queries + 1,
                         (struct bytes){(const char *)chunks, n_chunks * sizeof *chunks});
    }
    answers_release(queries, LENGTH(queries));
    buffer_deinit(&encoded);
    source_close(&source);
    return rc;
}

/* Each answer lies right after the node that counts its references. */
void tools_drop(const void *answer)
{
    if (answer)
        node_unref((struct node *)answer - 1);
}

int tools_learn(h5c_client *client, const char *path, int fd, const struct question *walks,
                size_t n_walks, enum ask_mode mode)
{
    DEFER_CANCELLATION;
    if (n_walks > 0)
        background_asks_add(client, path, fd, walks, n_walks);
    return mode == ASK_NOTHING ? H5C_OK : background_asks_send(client, mode);
}

struct unpacked_attribute {
    struct node node;
    struct attribute_values values;
    struct arena arena;
    struct unpacked unpacked;
};

static void destroy_attribute(struct node *node)
{
    struct unpacked_attribute *made = (struct unpacked_attribute *)node;
    free(made->unpacked.allocation);
    arena_free(&made->arena);
    free(made);
}

const struct attribute_values *tools_attribute_values(struct bytes encoded)
{
    struct unpacked_attribute *made = encoded.size ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return NULL;
    node_init(&made->node, 0, destroy_attribute);
    struct attribute_values *values = &made->values;
    struct layout *layout = &values->layout;
    struct parser parser = {0};
    bool is_sound = arena_zone(&made->arena) &&
                    layout_parse(&parser, encoded, made->arena.zone, layout) == H5C_OK &&
                    layout->kind == H5C_DATASET && layout->storage == H5C_COMPACT &&
                    !layout->served_because;
    parser_deinit(&parser);
    if (is_sound && (values->n_elements = layout_count(layout)) < UINT64_MAX &&
        unpack_as_in_libhdf5(layout->type, values->n_elements, layout->compact, &made->arena,
                             &made->unpacked) == H5C_OK) {
        values->elements = made->unpacked.elements;
        return values;
    }
    destroy_attribute(&made->node);
    return NULL;
}

uint64_t tools_count(h5c_client *client, enum reader_counter counter, uint64_t amount)
{
    return atomic_fetch_add_explicit(&client->counters->counts[counter], amount,
                                     memory_order_relaxed);
}
