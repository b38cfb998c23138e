#include "h5ctools.h"

#include <stdlib.h>

#include "client/src/api/request.h"
#include "client/src/decode/filters.h"
#include "client/src/decode/unpack.h"

/* The info points into the object, which it keeps alive, even past h5c_disconnect. */
struct description {
    h5c_info info;
    struct object *object;
    struct arena arena;
    struct unpacked fill;
    char served_because[64];
};

static void clear(struct description *description)
{
    object_release(description->object);
    arena_free(&description->arena);
    free(description->fill.allocation);
    memset(description, 0, sizeof *description);
}

static int describe_dataset(struct description *description, const struct layout *layout)
{
    h5c_info *info = &description->info;
    info->is_null = layout->is_null;
    info->rank = layout->rank;
    info->storage = layout->storage;
    for (int axis = 0; axis < layout->rank; axis++) {
        info->shape[axis] = layout->shape[axis];
        info->max_shape[axis] = layout->max_shape[axis];
        info->chunk_shape[axis] = layout->storage == H5C_CHUNKED ? layout->chunk_shape[axis] : 0;
    }
    info->n_filters = layout->n_filters;
    info->filters = layout->filters;
    info->n_sources = layout->storage == H5C_VIRTUAL    ? layout->n_mappings
                      : layout->storage == H5C_EXTERNAL ? layout->n_stretches
                                                        : 0;
    /* By default a reference comes with its path, which only libhdf5 can find. */
    bool follows_pointers = layout->stored && !datatype_has_references(layout->type);
    info->served_because = follows_pointers ? NULL : layout->served_because;
    const h5c_filter *unknown = filters_first_unknown(layout);
    if (unknown && !info->served_because) {
        snprintf(description->served_because, sizeof description->served_because,
                 "only libhdf5 decodes filter %u", unknown->id);
        info->served_because = description->served_because;
    }
    int rc = unpack_values(layout->type, 1, layout->fill, &description->arena, &description->fill);
    info->fill_value = description->fill.elements;
    return rc;
}

static int describe_place(const struct place *place, void *context)
{
    struct description *description = context;
    const struct file *file = place->source->file;
    const struct layout *layout = place->layout;
    clear(description);
    description->object = place->object;
    node_ref(&place->object->node);
    description->info =
        (h5c_info){.kind = layout->kind,
                   .file = arena_copy(&description->arena, place->source->name,
                                      strlen(place->source->name) + 1),
                   .name = place->object->name,
                   .identity = {file->stamp.device, file->stamp.inode, layout->address},
                   .datatype = layout->type};
    if (!description->info.file)
        return FAIL_NO_MEMORY();
    if (layout->kind == H5C_GROUP)
        return group_count_links(place->source, place->object, &description->info.n_links);
    return layout->kind == H5C_DATASET ? describe_dataset(description, layout) : H5C_OK;
}

static int describe(h5c_client *client, const char *file, struct lookup lookup, h5c_info **info)
{
    if (!info)
        return FAIL(H5C_ERR_INVALID, "there is nowhere to put the info");
    *info = NULL;
    int rc = check_names(client, file, lookup.name, lookup.attribute);
    if (rc)
        return rc;
    struct description *description = calloc(1, sizeof *description);
    if (!description)
        return FAIL_NO_MEMORY();
    lookup.needs_shape = true;
    lookup.work = describe_place;
    lookup.context = description;
    rc = with_place_at(client, file, &lookup);
    if (rc == H5C_OK)
        *info = &description->info;
    else
        h5c_info_free(&description->info);
    return rc;
}

int h5c_describe_attribute(h5c_client *client, const char *file, const char *name,
                           const char *attribute, h5c_info **info)
{
    PUBLIC_CALL;
    int rc = describe(client, file, (struct lookup){.name = name, .attribute = attribute}, info);
    if (rc)
        message_add(file, name, attribute);
    return rc;
}

int h5c_describe(h5c_client *client, const char *file, const char *name, h5c_info **info)
{
    return h5c_describe_attribute(client, file, name, NULL, info);
}

const struct layout *tools_layout(const h5c_info *info)
{
    return &CONTAINER_OF(info, struct description, info)->object->layout;
}

static int take_path(struct query *query, int status, struct bytes body)
{
    char **path = query->context;
    if (status)
        return status;
    free(*path); /* left by an earlier attempt */
    *path = strndup(body.size ? body.data : "", body.size);
    return *path ? H5C_OK : FAIL_NO_MEMORY();
}

static int ask_for_path(const struct place *place, void *path)
{
    struct query query = {.source = place->source,
                          .question = {.kind = QUESTION_PATH, .name = place->object->name},
                          .handler = take_path,
                          .context = path};
    return answer_obtain(query, NULL);
}

int h5c_find_path(h5c_client *client, const char *file, const char *name, char **path)
{
    PUBLIC_CALL;
    if (!path)
        return call_result(FAIL(H5C_ERR_INVALID, "there is nowhere to put the path"), file, name);
    *path = NULL;
    int rc = check_names(client, file, name, NULL);
    if (rc == H5C_OK)
        rc = with_place_at(client, file,
                           &(struct lookup){.name = name, .work = ask_for_path, .context = path});
    if (rc) {
        free(*path);
        *path = NULL;
    }
    return call_result(rc, file, name);
}

void h5c_info_free(h5c_info *info)
{
    if (!info)
        return;
    DEFER_CANCELLATION;
    struct description *description = CONTAINER_OF(info, struct description, info);
    clear(description);
    free(description);
}
