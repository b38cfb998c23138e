/*
 * Replies, layouts, listings, catalogs and values, from a daemon that says anything. A program uses
 * them through the public functions, and follows every pointer that it is given.
 */
#include <stdlib.h>
#include <string.h>

#include "h5cclient.h"
#include "proto/model/values.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/impostor.h"

#define MOST_RESULT_BYTES (16 * KIB)
#define N_PICKS 4

enum way {
    WHOLE,
    SLAB,
    POINTS,
    INDICES,
    N_WAYS
};

/* What a request points to. */
struct picks {
    uint64_t start[H5C_MAX_RANK], count[H5C_MAX_RANK], stride[H5C_MAX_RANK];
    uint64_t points[N_PICKS * H5C_MAX_RANK], indices[N_PICKS];
    const char *field;
};

static void touch_type(const h5c_datatype *type)
{
    if (!type)
        return;
    touch_text(type->tag);
    touch(type->shape, type->rank * sizeof *type->shape);
    touch_type(type->base);
    for (size_t i = 0; i < type->n_members; i++) {
        touch_text(type->members[i].name);
        touch_type(type->members[i].type);
    }
}

static void touch_reference(const h5c_reference *reference)
{
    touch_text(reference->path);
    touch_text(reference->file);
    touch_text(reference->attribute);
    touch(reference->coordinates, reference_n_coordinates(reference) * sizeof(uint64_t));
}

static void touch_elements(const h5c_datatype *type, const char *elements, size_t size)
{
    touch(elements, size);
    for (size_t at = 0; type->has_pointers && at < size; at += type->size) {
        union {
            const char *text;
            const h5c_reference *reference;
            h5c_sequence sequence;
        } value = {0};
        memcpy(&value, elements + at, MIN(type->size, sizeof value));
        if (type->type_class == H5C_CLASS_STRING)
            touch(value.text, strlen(value.text) + 1);
        else if (type->type_class == H5C_CLASS_REFERENCE)
            touch_reference(value.reference);
        else if (type->type_class == H5C_CLASS_SEQUENCE)
            touch_elements(type->base, value.sequence.items,
                           value.sequence.length * type->base->size);
        else if (type->type_class == H5C_CLASS_ARRAY)
            touch_elements(type->base, elements + at, type->size);
        for (const h5c_member *member = type->members;
             member != NULL && member < type->members + type->n_members; member++)
            touch_elements(member->type, elements + at + member->offset, member->type->size);
    }
}

static void check_status(int status)
{
    CHECK(status <= H5C_OK && (status == H5C_OK || *h5c_last_error()));
}

static void touch_info(const h5c_info *info)
{
    touch_text(info->file);
    touch_text(info->name);
    touch_text(info->served_because);
    touch_type(info->datatype);
    if (info->fill_value && info->datatype->size <= MOST_RESULT_BYTES)
        touch_elements(info->datatype, info->fill_value, info->datatype->size);
    for (size_t i = 0; i < info->n_filters; i++) {
        touch_text(info->filters[i].name);
        touch(info->filters[i].parameters, info->filters[i].n_parameters * sizeof(uint32_t));
    }
}

/* Near either end of the axis, however long it is. */
static uint64_t pick_index(struct bytes *choices, uint64_t length)
{
    uint8_t choice = take_byte(choices);
    uint64_t index = length ? choice / 2 % length : 0;
    return choice & 1 ? length - 1 - index : index;
}

static void pick_slab(struct bytes *choices, const h5c_info *info, struct picks *picks)
{
    for (int axis = 0; axis < info->rank; axis++) {
        uint64_t length = info->shape[axis], wanted = take_byte(choices) % 16 + 1;
        picks->start[axis] = pick_index(choices, length);
        uint64_t stride = pick_index(choices, length) / 2;
        picks->stride[axis] = MAX(stride, 1);
        picks->count[axis] =
            MIN(wanted, divide_up(length - picks->start[axis], picks->stride[axis]));
    }
}

static void pick_selection(struct bytes *choices, const h5c_info *info, enum way way,
                           struct picks *picks, h5c_request *request)
{
    if (way == WHOLE || info->rank == 0)
        return;
    request->rank = info->rank;
    if (way == POINTS) {
        for (int i = 0; i < N_PICKS * info->rank; i++)
            picks->points[i] = pick_index(choices, info->shape[i % info->rank]);
        request->points = picks->points;
        request->n_points = N_PICKS;
        return;
    }
    pick_slab(choices, info, picks);
    request->start = picks->start;
    request->count = picks->count;
    request->stride = picks->stride;
    if (way == INDICES) {
        request->index_axis = take_byte(choices) % info->rank;
        for (int i = 0; i < N_PICKS; i++)
            picks->indices[i] = pick_index(choices, info->shape[request->index_axis]);
        request->indices = picks->indices;
        request->n_indices = N_PICKS;
    }
}

/* The second read has a buffer of just the size that the first one asked for. */
static void read_and_touch(h5c_client *client, h5c_request *request, bool as_batch)
{
    char *buffer = request->buffer = malloc(1);
    int rc = h5c_read(client, request);
    if (rc == H5C_ERR_BUFFER && request->size > 0 && request->size <= MOST_RESULT_BYTES) {
        free(buffer);
        request->buffer_size = request->size;
        request->buffer = buffer = malloc(request->size);
        h5c_request batch[2] = {*request, {.file = "f", .dataset = "missing"}};
        if (as_batch)
            h5c_read_many(client, batch, LENGTH(batch));
        else
            h5c_read(client, batch);
        *request = batch[0];
        rc = request->status;
    }
    check_status(rc);
    if (rc == H5C_OK && !(request->flags & H5C_RAW_CHUNK)) {
        touch_type(request->datatype);
        touch_elements(request->datatype, buffer, request->size);
    }
    h5c_release(request);
    free(buffer);
}

static void read_all_ways(h5c_client *client, const h5c_info *info, const char *attribute,
                          struct bytes *choices)
{
    h5c_type type = take_byte(choices) % (H5C_LONG_DOUBLE + 1);
    unsigned flags = take_byte(choices) % (2 * H5C_RAW_CHUNK), field = take_byte(choices);
    bool as_batch = take_byte(choices) & 1;
    for (enum way way = WHOLE; way < N_WAYS; way++) {
        struct picks picks;
        h5c_request request = {
            .file = "f", .dataset = "a", .attribute = attribute, .type = type, .flags = flags};
        if (field > 0 && field <= info->datatype->n_members) {
            picks.field = info->datatype->members[field - 1].name;
            request.fields = &picks.field;
            request.n_fields = 1;
        }
        pick_selection(choices, info, way, &picks, &request);
        if (flags & H5C_RAW_CHUNK)
            request.count = request.stride = NULL;
        read_and_touch(client, &request, as_batch);
    }
}

static void list(h5c_client *client)
{
    h5c_listing *listing;
    const h5c_entry *entry;
    check_status(h5c_list(client, "f", "a", H5C_BY_NAME, &listing));
    while (listing && h5c_list_next(listing, &entry) == H5C_OK && entry) {
        touch_text(entry->name);
        touch_text(entry->target);
        touch_text(entry->target_file);
    }
    if (listing)
        check_status(h5c_list_find(listing, "b", &entry));
    h5c_listing_free(listing);
}

static void map(h5c_client *client, uint64_t first_row)
{
    h5c_view *view;
    check_status(h5c_map(client, "f", "a", first_row, H5C_ALL_ROWS, &view));
    if (view)
        touch_elements(view->datatype, view->data, view->size);
    h5c_unmap(view);
}

static void use(h5c_client *client, struct bytes choices)
{
    const char *attribute = take_byte(&choices) & 1 ? "x" : NULL;
    h5c_info *info;
    check_status(attribute ? h5c_describe_attribute(client, "f", "a", attribute, &info)
                           : h5c_describe(client, "f", "a", &info));
    if (!info)
        return;
    touch_info(info);
    if (info->kind == H5C_DATASET) {
        read_all_ways(client, info, attribute, &choices);
        map(client, take_byte(&choices));
    } else {
        list(client);
    }
    h5c_info_free(info);
}

void fuzz_one(struct bytes input)
{
    struct bytes parts[N_PARTS];
    for (size_t i = 0; i < N_PARTS; i++)
        parts[i] = take_part(&input);
    impostor_start(parts);
    h5c_client *client;
    CHECK(h5c_connect(&client, &(h5c_options){.timeout_ms = 20, .max_threads = 1}) == H5C_OK);
    use(client, parts[PART_CHOICES]);
    h5c_disconnect(client);
    impostor_stop();
}
