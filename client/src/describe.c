#include <stdlib.h>
#include <string.h>

#include "client/src/filters.h"
#include "client/src/request.h"

/* The info points into the object, which it keeps alive, even past h5c_disconnect. */
struct description {
    h5c_info info;
    const char *name;
    struct object *object;
    char served_because[256];
};

static int find_object(struct source *source, void *context)
{
    struct description *description = context;
    object_release(description->object);
    return object_get(source, description->name, &description->object);
}

static void fill_in(struct description *description)
{
    const struct layout *layout = &description->object->layout;
    h5c_info *info = &description->info;
    *info = (h5c_info){.datatype = layout->type,
                       .is_null = layout->is_null,
                       .rank = layout->rank,
                       .storage = layout->storage,
                       .n_filters = layout->n_filters,
                       .filters = layout->filters,
                       .served_because = layout->served_because};
    for (int axis = 0; axis < layout->rank; axis++) {
        info->shape[axis] = layout->shape[axis];
        info->max_shape[axis] = layout->max_shape[axis];
        info->chunk_shape[axis] = layout->chunk_shape ? layout->chunk_shape[axis] : 0;
    }
    const h5c_filter *unknown = filters_first_unknown(layout);
    if (unknown && !info->served_because) {
        snprintf(description->served_because, sizeof description->served_because,
                 "only libhdf5 decodes filter %u", unknown->id);
        info->served_because = description->served_because;
    }
}

int h5c_describe(h5c_client *client, const char *file, const char *name, h5c_info **info)
{
    messages_clear();
    if (!info)
        return conclude(FAIL(H5C_ERR_INVALID, "there is nowhere to put the info"), file, name);
    *info = NULL;
    int rc = check_names(client, file, name);
    if (rc)
        return conclude(rc, file, name);
    struct description *description = calloc(1, sizeof *description);
    if (!description)
        return conclude(FAIL_NO_MEMORY(), file, name);
    description->name = name;
    rc = with_source(client, file, find_object, description);
    if (rc == H5C_OK) {
        fill_in(description);
        *info = &description->info;
    } else {
        h5c_info_free(&description->info);
    }
    return conclude(rc, file, name);
}

void h5c_info_free(h5c_info *info)
{
    if (!info)
        return;
    struct description *description = CONTAINER_OF(info, struct description, info);
    object_release(description->object);
    free(description);
}
