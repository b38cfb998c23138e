#include "client/src/meta/place.h"

#include <stdlib.h>

#include "client/src/meta/virtual_sources.h"

static int work_on_virtual(struct place place, const struct lookup *lookup)
{
    struct layout layout = *place.layout;
    uint64_t shape[H5C_MAX_RANK], *lengths = NULL;
    int rc = virtual_measure(&place, lookup->flags, shape, &lengths);
    layout.shape = shape;
    place.layout = &layout;
    place.source_lengths = lengths;
    if (rc == H5C_OK)
        rc = lookup->work(&place, lookup->context);
    free(lengths);
    return rc;
}

static int work_on_attribute(const struct place *owner, const struct lookup *lookup)
{
    struct object *attribute;
    int rc =
        object_get(attribute_query(owner->source, owner->object, lookup->attribute), &attribute);
    if (rc == H5C_OK)
        rc = lookup->work(&(struct place){owner->source, attribute, &attribute->layout, NULL},
                          lookup->context);
    object_release(attribute);
    return rc;
}

int with_place(struct source *source, const struct lookup *lookup)
{
    struct object *object;
    int rc = object_get(object_query(source, lookup->name), &object);
    if (rc)
        return rc;
    const struct layout *layout = &object->layout;
    struct place place = {source, object, layout, NULL};
    if (layout->kind == KIND_ELSEWHERE) {
        struct lookup onward = *lookup;
        onward.name = layout->other_name;
        rc = with_place_in(source, SEARCH_LINK, layout->other_file, &onward);
    } else if (lookup->attribute) {
        rc = work_on_attribute(&place, lookup);
    } else if (lookup->needs_shape && layout->storage == H5C_VIRTUAL) {
        rc = work_on_virtual(place, lookup);
    } else {
        rc = lookup->work(&place, lookup->context);
    }
    object_release(object);
    return rc;
}

int look_up_place(struct source *source, void *lookup)
{
    return with_place(source, lookup);
}

int with_place_at(h5c_client *client, const char *path, const struct lookup *lookup)
{
    return with_source(client, path, look_up_place, (void *)lookup);
}
