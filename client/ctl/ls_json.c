/* One array, with an object on each line. Only the current object is in memory. */
#include "client/ctl/element.h"
#include "client/ctl/json_value.h"
#include "client/ctl/ls.h"
#include "client/ctl/memory_text.h"
#include "client/ctl/type_text.h"

struct json_listing {
    struct visitor visitor;
    json_t *object;
    bool has_begun;
};

static void put_type(json_t *object, const h5c_datatype *type)
{
    struct memory_text text;
    type_print(memory_text_open(&text), type);
    json_put(object, "type", json_from_text(memory_text_get(&text).data));
    memory_text_close(&text);
}

static json_t *from_shape(bool exists, int rank, const uint64_t *shape)
{
    return exists ? json_from_lengths((size_t)rank, shape) : json_null();
}

static json_t *from_filters(const h5c_info *info)
{
    json_t *filters = allocated(json_array());
    for (size_t i = 0; i < info->n_filters; i++) {
        const h5c_filter *filter = &info->filters[i];
        json_t *parameters = allocated(json_array());
        for (size_t j = 0; j < filter->n_parameters; j++)
            json_push(parameters, json_integer(filter->parameters[j]));
        json_push(filters, json_pack("{sIsoso}", "id", (json_int_t)filter->id, "name",
                                     json_from_text(filter->name), "parameters", parameters));
    }
    return filters;
}

static void put_dataset(json_t *object, const h5c_info *info)
{
    json_put(object, "shape", from_shape(!info->is_null, info->rank, info->shape));
    json_put(object, "max_shape", from_shape(!info->is_null, info->rank, info->max_shape));
    json_put(object, "storage", json_string(storage_name(info->storage)));
    json_put(object, "chunks",
             from_shape(info->storage == H5C_CHUNKED, info->rank, info->chunk_shape));
    json_put(object, "filters", from_filters(info));
    if (info->storage == H5C_VIRTUAL || info->storage == H5C_EXTERNAL)
        json_put(object, "sources", json_integer((json_int_t)info->n_sources));
    json_put(object, "direct", json_boolean(!info->served_because));
    if (info->served_because)
        json_put(object, "served_because", json_from_text(info->served_because));
}

static void put_info(json_t *object, const h5c_info *info)
{
    json_put(object, "kind", json_string(kind_name(info->kind)));
    if (info->kind == H5C_GROUP)
        json_put(object, "links", json_integer((json_int_t)MIN(info->n_links, INT64_MAX)));
    else
        put_type(object, info->datatype);
    if (info->kind == H5C_DATASET)
        put_dataset(object, info);
    json_put(object, "attributes", json_array());
}

static void put_link(json_t *object, const h5c_entry *entry)
{
    static const char *const names[] = {[H5C_HARD_LINK] = "hard",
                                        [H5C_SOFT_LINK] = "soft",
                                        [H5C_EXTERNAL_LINK] = "external",
                                        [H5C_USER_LINK] = "user-defined"};
    json_put(object, "link", json_string(names[entry->link]));
    if (*entry->target)
        json_put_name(object, "target", "target_bytes", entry->target);
    if (*entry->target_file)
        json_put_name(object, "target_file", "target_file_bytes", entry->target_file);
}

static void begin_item(struct visitor *visitor, const struct item *item)
{
    json_t *object = allocated(json_object());
    CONTAINER_OF(visitor, struct json_listing, visitor)->object = object;
    json_put_name(object, "path", "path_bytes", item->path);
    if (item->entry)
        put_link(object, item->entry);
    if (item->info)
        put_info(object, item->info);
    if (item->same_as)
        json_put(object, "same_as", json_from_text(item->same_as));
    if (item->error)
        json_put(object, "error", json_from_text(item->error));
}

static void add_attribute(struct visitor *visitor, const struct attribute *attribute)
{
    json_t *owner = CONTAINER_OF(visitor, struct json_listing, visitor)->object;
    if (!attribute->name) {
        json_put(owner, "attributes_error", json_from_text(attribute->error));
        return;
    }
    const struct array *value = attribute->value;
    json_t *object = allocated(json_object());
    json_put_name(object, "name", "name_bytes", attribute->name);
    if (value) {
        put_type(object, value->type);
        json_put(object, "shape", from_shape(!value->is_null, value->rank, value->shape));
        json_put(object, "value", json_from_array(value));
    } else {
        json_put(object, "error", json_from_text(attribute->error));
    }
    json_push(json_object_get(owner, "attributes"), object);
}

static void end_item(struct visitor *visitor)
{
    struct json_listing *listing = CONTAINER_OF(visitor, struct json_listing, visitor);
    /* In ASCII, no character of a name can act on a terminal. */
    char *line = allocated(json_dumps(listing->object, JSON_ENSURE_ASCII));
    printf("%s\n%s", listing->has_begun ? "," : "[", line);
    listing->has_begun = true;
    free(line);
    json_decref(listing->object);
}

int ls_json(h5c_client *client, const char *file, const char *name, bool recursive)
{
    struct json_listing listing = {.visitor = {begin_item, add_attribute, end_item}};
    int status = walk(client, file, name, recursive, &listing.visitor);
    if (listing.has_begun)
        puts("\n]");
    return status;
}
