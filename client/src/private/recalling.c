#include "h5crecall.h"

#include <stdlib.h>

#include "client/src/daemon/lessons.h"
#include "client/src/daemon/usage.h"
#include "client/src/decode/unpack.h"
#include "client/src/meta/recall.h"

int tools_recall_file(h5c_client *client, const h5c_file *file)
{
    if (file->has_details)
        return H5C_OK;
    PUBLIC_CALL;
    struct source source = {.client = client, .name = file->name};
    int rc = source_open_from(&source, (h5c_file *)file);
    if (rc == H5C_OK) {
        rc = recall_file(&source);
        source_close(&source);
    }
    return rc;
}

int tools_recall_details(h5c_client *client, const h5c_file *file, const char *name,
                         enum aspect aspect, enum reach reach, const struct details **details)
{
    PUBLIC_CALL;
    struct source source = {.client = client, .name = file->name};
    struct kept_details *kept = NULL;
    int rc = source_open_from(&source, (h5c_file *)file);
    if (rc == H5C_OK) {
        rc = recall_details(&source, name, aspect, reach, &kept);
        source_close(&source);
    }
    *details = kept ? &kept->details : NULL;
    return rc;
}

int tools_recall_layout(h5c_client *client, const h5c_file *file, const char *name,
                        enum reach reach, const struct layout **layout)
{
    PUBLIC_CALL;
    struct source source = {.client = client, .name = file->name};
    struct object *object = NULL;
    int rc = source_open_from(&source, (h5c_file *)file);
    if (rc == H5C_OK) {
        rc = recall_object(&source, name, reach, &object);
        source_close(&source);
    }
    *layout = object ? &object->layout : NULL;
    return rc;
}

void tools_release_details(const struct details *details)
{
    if (details)
        node_unref(&CONTAINER_OF(details, struct kept_details, details)->node);
}

void tools_release_layout(const struct layout *layout)
{
    if (layout)
        object_release(CONTAINER_OF(layout, struct object, layout));
}

void tools_add_lesson(h5c_client *client, const char *path, const struct question *studies,
                      size_t n_studies)
{
    lessons_add(client, path, studies, n_studies);
}

void tools_send_lessons(h5c_client *client, bool is_in_burst)
{
    DEFER_CANCELLATION;
    lessons_send(client, is_in_burst);
}

struct unpacked_attribute {
    struct attribute_values values;
    struct arena arena;
    struct unpacked unpacked;
};

struct attribute_values *tools_attribute_values(const struct details_member *attribute)
{
    struct unpacked_attribute *made = attribute->layout.size ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return NULL;
    struct attribute_values *values = &made->values;
    struct layout *layout = &values->layout;
    struct parser parser = {0};
    bool is_sound = arena_zone(&made->arena) &&
                    layout_parse(&parser, attribute->layout, made->arena.zone, layout) == H5C_OK &&
                    layout->kind == H5C_DATASET && layout->storage == H5C_COMPACT &&
                    !layout->served_because;
    parser_deinit(&parser);
    values->n_elements = !layout->is_null;
    if (is_sound && multiply_all(&values->n_elements, layout->shape, layout->rank) &&
        unpack_as_in_libhdf5(layout->type, values->n_elements, layout->compact, &made->arena,
                             &made->unpacked) == H5C_OK) {
        values->elements = made->unpacked.elements;
        return values;
    }
    tools_attribute_values_free(values);
    return NULL;
}

void tools_attribute_values_free(struct attribute_values *values)
{
    struct unpacked_attribute *made = (struct unpacked_attribute *)values;
    if (made) {
        free(made->unpacked.allocation);
        arena_free(&made->arena);
    }
    free(made);
}

void tools_count(h5c_client *client, enum reader_counter counter)
{
    usage_explain(client, counter);
}
