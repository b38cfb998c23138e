#include "h5ctools.h"

#include "client/src/api/request.h"
#include "client/src/daemon/connection.h"
#include "proto/model/signature.h"

int tools_control(h5c_client *client, enum operation operation, struct bytes argument,
                  control_handler *handler, void *context)
{
    PUBLIC_CALL;
    struct connection *connection;
    int rc = connection_acquire(client, USUAL_DAEMON, START_IF_ABSENT, &connection);
    if (rc)
        return call_result(rc, NULL, NULL);
    struct reply reply;
    int64_t timeout = client->timeout + (operation == OP_EVICT   ? EVICT_PATIENCE
                                         : operation == OP_STORE ? STORE_PATIENCE
                                                                 : 0);
    buffer_append(request_begin(&connection->channel, operation, 0, argument.size > 0),
                  argument.data, argument.size);
    rc = connection_call(connection, monotonic_ns() + timeout, &reply);
    if (rc == H5C_OK && reply.status == H5C_OK && handler) {
        handler(&reply.values, context);
        rc = connection_parse_status(connection);
    }
    if (rc) {
        connection_discard(client, connection);
        return call_result(rc, NULL, NULL);
    }
    connection_release(client, connection);
    return call_result(reply.status > 0 ? H5C_ERR_PROTOCOL : reply.status, NULL, NULL);
}

const char *tools_socket(const h5c_client *client)
{
    return client->reached.sun_path;
}

static h5c_kind kind_in(const struct source *source, const struct layout *layout)
{
    bool is_virtual = layout->kind == H5C_DATASET && layout->storage == H5C_VIRTUAL;
    return is_virtual && source_is_held(source) ? TOOLS_HELD_VIRTUAL : layout->kind;
}

struct location {
    h5c_kind *kind;
    struct buffer *elsewhere;
};

static int note_place(const struct place *place, void *context)
{
    const struct location *found = context;
    *found->kind = kind_in(place->source, place->layout);
    found->elsewhere->size = 0;
    if (source_is_dependency(place->source)) {
        buffer_append(found->elsewhere, place->source->name, strlen(place->source->name) + 1);
        buffer_append(found->elsewhere, place->object->name, strlen(place->object->name) + 1);
    }
    return found->elsewhere->failed ? FAIL_NO_MEMORY() : H5C_OK;
}

static bool locate_unchecked(h5c_client *client, const char *file, const char *name, h5c_kind *kind)
{
    struct source source;
    struct object *object = NULL;
    if (!source_open_recent(client, file, &source))
        return false;
    bool is_here = object_get(object_query(&source, name), &object) == H5C_OK &&
                   object->layout.kind != KIND_ELSEWHERE && file_is_settled(source.file);
    if (is_here)
        *kind = kind_in(&source, &object->layout);
    object_release(object);
    source_close(&source);
    return is_here;
}

int tools_locate(h5c_client *client, const char *file, const char *name, bool may_trust,
                 h5c_kind *kind, struct buffer *elsewhere)
{
    PUBLIC_CALL;
    int rc = check_names(client, file, name, NULL);
    if (rc == H5C_OK && may_trust && locate_unchecked(client, file, name, kind))
        return H5C_OK;
    struct lookup lookup = {
        .name = name, .work = note_place, .context = &(struct location){kind, elsewhere}};
    return call_result(rc ? rc : with_place_at(client, file, &lookup), file, name);
}

static int find_signature(const struct place *place, void *context)
{
    uint64_t *offset = context;
    char head[sizeof HDF5_SIGNATURE - 1];
    int rc = source_need_descriptor(place->source);
    for (*offset = 0; rc == H5C_OK; *offset = next_signature_offset(*offset)) {
        rc = source_read(place->source, head, sizeof head, *offset);
        if (rc == H5C_OK && memcmp(head, HDF5_SIGNATURE, sizeof head) == 0)
            break;
    }
    return rc;
}

int tools_user_block_size(h5c_client *client, const char *file, uint64_t *size)
{
    PUBLIC_CALL;
    struct lookup lookup = {.name = "/", .work = find_signature, .context = size};
    return call_result(with_place_at(client, file, &lookup), file, NULL);
}

struct conversion {
    const h5c_datatype *from, *to;
    struct bytes elements;
    char *out;
};

static int convert_at(const struct place *place, void *context)
{
    const struct conversion *conversion = context;
    enum reader_counter served_for;
    struct arena arena = {0};
    struct reading reading = {
        .type = conversion->to, .out = conversion->out, .arena = &arena, .served_for = &served_for};
    reading_aim(&reading, place);
    int rc = convert_elements(&reading, conversion->from, conversion->elements,
                              conversion->elements.size / conversion->from->size);
    arena_free(&arena);
    return rc;
}

int tools_convert(h5c_client *client, const char *file, const h5c_datatype *from,
                  struct bytes elements, const h5c_datatype *to, void *out)
{
    PUBLIC_CALL;
    struct lookup lookup = {
        .name = "/", .work = convert_at, .context = &(struct conversion){from, to, elements, out}};
    return call_result(with_place_at(client, file, &lookup), file, NULL);
}
