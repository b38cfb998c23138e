#include <stdlib.h>

#include "proto/model/layout.h"
#include "server/worker/answers.h"
#include "server/worker/elsewhere.h"
#include "server/worker/failure.h"
#include "server/worker/memory.h"
#include "server/worker/metadata_cache.h"
#include "server/worker/values.h"
#include "server/worker/zone.h"

#define FILTER_MAX_PARAMETERS 256 /* H5Pget_filter2 gives no more */

/* A layout, with room for what it points to. */
struct description {
    struct layout layout;
    struct buffer fill, compact;
    msgpack_zone *zone;
    h5c_filter filters[LAYOUT_MAX_FILTERS];
    char filter_names[LAYOUT_MAX_FILTERS][256];
    uint32_t filter_parameters[LAYOUT_MAX_FILTERS][FILTER_MAX_PARAMETERS];
};

static void serve(struct layout *layout, const char *reason)
{
    if (!layout->served_because)
        layout->served_because = reason;
}

static herr_t fetch_fill(const struct dataset *dataset, void *stored)
{
    return H5Pget_fill_value(dataset->creation, dataset->stored_type, stored);
}

static herr_t fetch_compact(const struct dataset *dataset, void *stored)
{
    return H5Dread(dataset->id, dataset->stored_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored);
}

static herr_t fetch_attribute(const struct dataset *attribute, void *stored)
{
    return H5Aread(attribute->id, attribute->stored_type, stored);
}

static int fetch_values(const struct dataset *dataset,
                        herr_t (*fetch)(const struct dataset *, void *), uint64_t n,
                        struct buffer *values)
{
    const struct form *form = dataset->form;
    if (n == 0)
        return H5C_OK;
    char *stored =
        n <= memory_allowance() / form->stored_size ? calloc(n, form->stored_size) : NULL;
    if (!stored)
        return fail_for_memory();
    if (form->type.has_pointers && n > WALK_MIN_STEPS)
        metadata_cache_widen(dataset->file, WALK_OF_HEAPS);
    int rc;
    if (fetch(dataset, stored) < 0) {
        rc = fail_in_library();
    } else {
        rc = values_write(dataset->file, form, stored, n, memory_allowance(), values);
        values_release(form, stored, n, true);
    }
    free(stored);
    return rc;
}

static int describe_fill(const struct dataset *dataset, struct description *description)
{
    H5D_fill_value_t kind;
    H5D_fill_time_t time;
    if (H5Pfill_value_defined(dataset->creation, &kind) < 0 ||
        H5Pget_fill_time(dataset->creation, &time) < 0)
        return fail_in_library();
    description->layout.never_fills =
        time == H5D_FILL_TIME_NEVER && dataset->storage != H5C_VIRTUAL;
    int rc =
        fetch_values(dataset, fetch_fill, kind == H5D_FILL_VALUE_USER_DEFINED, &description->fill);
    description->layout.fill = buffer_bytes(&description->fill);
    return rc;
}

static void describe_contiguous(const struct dataset *dataset, struct layout *layout)
{
    const struct file *file = dataset->file;
    layout->offset = OFFSET_UNWRITTEN;
    if (file->spread != SPREAD_SINGLE)
        return;
    uint64_t offset = H5Dget_offset(dataset->id), needed = dataset_bytes(dataset);
    /* Some versions add the user block to "no address" as to any other. */
    if (needed == 0 || offset == HADDR_UNDEF || offset + 1 == file->user_block_bytes)
        return;
    layout->offset = offset;
    uint64_t end = MIN(file->source.size, file->source.allocated);
    if (H5Dget_storage_size(dataset->id) < needed)
        serve(layout, "it stores fewer bytes than its shape needs");
    if (offset < file->user_block_bytes || offset > end || needed > end - offset)
        serve(layout, "its data lies past the end of the file");
}

static int describe_compact(const struct dataset *dataset, struct description *description)
{
    if (description->layout.served_because)
        return H5C_OK;
    int rc = fetch_values(dataset, fetch_compact, dataset_count(dataset), &description->compact);
    description->layout.compact = buffer_bytes(&description->compact);
    return rc;
}

static int describe_filter(const struct dataset *dataset, unsigned index,
                           struct description *description)
{
    char *name = description->filter_names[index];
    uint32_t *parameters = description->filter_parameters[index];
    size_t n = FILTER_MAX_PARAMETERS;
    H5Z_filter_t id = H5Pget_filter2(dataset->creation, index, NULL, &n, parameters,
                                     sizeof description->filter_names[index], name, NULL);
    if (id < 0)
        return fail_in_library();
    if (n > FILTER_MAX_PARAMETERS)
        serve(&description->layout, "one of its filters has too many parameters");
    description->filters[index] =
        (h5c_filter){(unsigned)id, name, MIN(n, FILTER_MAX_PARAMETERS), parameters};
    return H5C_OK;
}

static int describe_chunked(const struct dataset *dataset, struct description *description)
{
    struct layout *layout = &description->layout;
    unsigned options;
    if (H5Pget_chunk_opts(dataset->creation, &options) < 0)
        return fail_in_library();
    int n_filters = H5Pget_nfilters(dataset->creation);
    if (n_filters < 0 || n_filters > LAYOUT_MAX_FILTERS)
        return fail(H5C_ERR_CORRUPT, "its list of filters cannot be read");
    layout->chunk_shape = dataset->chunk_shape;
    layout->raw_edge_chunks = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    layout->n_filters = (size_t)n_filters;
    layout->filters = description->filters;
    int rc = H5C_OK;
    for (unsigned i = 0; !rc && i < layout->n_filters; i++)
        rc = describe_filter(dataset, i, description);
    return rc;
}

static int describe_storage(const struct dataset *dataset, struct description *description)
{
    switch (dataset->storage) {
    case H5C_CHUNKED:
        return describe_chunked(dataset, description);
    case H5C_COMPACT:
        return describe_compact(dataset, description);
    case H5C_CONTIGUOUS:
        describe_contiguous(dataset, &description->layout);
        return H5C_OK;
    default:
        description->zone = msgpack_zone_new(ZONE_BYTES);
        return (dataset->storage == H5C_VIRTUAL ? describe_virtual : describe_external)(
            dataset, description->zone, &description->layout);
    }
}

static const char *reason_to_serve(const struct dataset *dataset)
{
    if (dataset->storage == H5C_VIRTUAL)
        return NULL;
    if (dataset_is_undefined(dataset))
        return "it has never been written, and has no fill value";
    if (dataset->form->type.has_pointers)
        return "it holds variable-length data or references";
    if (dataset->form->is_odd)
        return "its numbers are not in a standard format";
    if (dataset->storage == H5C_EXTERNAL)
        return NULL;
    if (dataset->file->spread != SPREAD_SINGLE)
        return "its file is a family, or split";
    return dataset->file->source.swmr ? "a SWMR writer has the file" : NULL;
}

static struct layout outline(const struct dataset *dataset)
{
    return (struct layout){.type = &dataset->form->type,
                           .is_null = dataset->is_null,
                           .rank = dataset->rank,
                           .shape = dataset->shape,
                           .max_shape = dataset->max_shape,
                           .storage = dataset->storage};
}

static int describe(const struct dataset *dataset, struct description *description)
{
    struct layout *layout = &description->layout;
    *layout = outline(dataset);
    layout->served_because = reason_to_serve(dataset);
    if (!object_address(dataset->id, &layout->address))
        return fail_in_library();
    int rc = describe_fill(dataset, description);
    if (!rc)
        rc = describe_storage(dataset, description);
    if (rc || layout_is_addressable(layout))
        return rc;
    if (dataset_is_elsewhere(dataset))
        return fail(H5C_ERR_UNSUPPORTED, "it is larger than 2^63");
    serve(layout, "it, or one of its chunks, is too large to read directly");
    return H5C_OK;
}

int answer_describe(const struct dataset *dataset, struct buffer *body)
{
    struct description description; /* too large to clear for every question */
    description.fill = description.compact = (struct buffer){0};
    description.zone = NULL;
    int rc = describe(dataset, &description);
    if (!rc)
        layout_encode(body, &description.layout);
    buffer_deinit(&description.fill);
    buffer_deinit(&description.compact);
    msgpack_zone_free(description.zone);
    return rc;
}

int answer_attribute(struct file *file, const struct object *object, const char *name,
                     struct buffer *body)
{
    struct dataset *attribute;
    struct buffer values = {0};
    int rc = attribute_open(file, object->id, name, &attribute);
    if (!rc)
        rc = fetch_values(attribute, fetch_attribute, dataset_count(attribute), &values);
    if (!rc) {
        struct layout layout = outline(attribute);
        layout.address = object->address;
        layout.compact = buffer_bytes(&values);
        layout_encode(body, &layout);
    }
    buffer_deinit(&values);
    dataset_free(attribute);
    return rc;
}

int answer_describe_object(const struct object *object, struct buffer *body)
{
    struct layout layout = {.kind = object->kind, .address = object->address};
    if (object->kind == KIND_ELSEWHERE) {
        layout.other_file = object->other_file;
        layout.other_name = object->other_name;
    } else if (object->kind == H5C_GROUP) {
        H5G_info_t info;
        if (H5Gget_info(object->id, &info) < 0)
            return fail_in_library();
        layout.n_links = info.nlinks;
    } else {
        const struct form *form;
        int rc = form_load(object->id, object->zone, &form);
        if (rc)
            return rc;
        layout.type = &form->type;
    }
    layout_encode(body, &layout);
    return H5C_OK;
}
