#include "client/vol/state/cached_objects.h"

static struct table pinned_files;
static struct cached_object *shown;

static struct cached_object *allocate_object(struct cached_file *file, H5I_type_t type,
                                             const char *path)
{
    size_t size = strlen(path) + 1;
    struct cached_object *object = malloc(sizeof *object + size);
    if (object) {
        *object = (struct cached_object){.type = type, .file = file};
        memcpy(object->path, path, size);
    }
    return object;
}

static void free_object(struct cached_object *object)
{
    if (shown == object)
        shown = NULL;
    tools_drop(object->header);
    tools_drop(object->layout);
    tools_drop(object->attributes);
    tools_drop(object->values);
    free(object->owner);
    id_close(object->access);
    type_placeholder_free(object->named_type);
    free(object);
}

struct cached_file *cached_file_new(h5c_client *client, const char *name, h5c_file *pin)
{
    size_t size = strlen(name) + 1;
    struct cached_file *file = malloc(sizeof *file + size);
    if (!file)
        return NULL;
    *file = (struct cached_file){.client = client, .pin = pin, .has_id = true};
    memcpy(file->name, name, size);
    h5c_file_identity(pin, file->identity);
    file->root = allocate_object(file, H5I_FILE, "");
    if (file->root && table_add(&pinned_files, &file->entry, file->identity, sizeof file->identity))
        return file;
    free(file->root);
    free(file);
    return NULL;
}

struct cached_file *cached_file_find(const uint64_t identity[2])
{
    return (struct cached_file *)table_find(&pinned_files, identity, 2 * sizeof *identity);
}

void cached_file_unpin(struct cached_file *file)
{
    if (!file->pin)
        return;
    table_remove(&pinned_files, &file->entry);
    tools_release(file->pin, false);
    file->pin = NULL;
}

struct cached_object *cached_object_new(struct cached_file *file, H5I_type_t type, const char *path)
{
    struct cached_object *object = allocate_object(file, type, path);
    if (object)
        LIST_INSERT_HEAD(&file->objects, object, in_file);
    return object;
}

void cached_object_close(struct cached_object *object)
{
    struct cached_file *file = object->file;
    if (object == file->root) {
        file->has_id = false;
    } else {
        LIST_REMOVE(object, in_file);
        free_object(object);
    }
    if (file->has_id || !LIST_EMPTY(&file->objects))
        return;
    cached_file_unpin(file);
    free_object(file->root);
    id_close_hidden(file->settings.access);
    free(file->addresses);
    free(file);
}

static void *placeholder_for(const struct cached_object *object)
{
    return object->type == H5I_DATATYPE ? object->named_type.object : placeholder(object->type);
}

void *cached_object_show(struct cached_object *object)
{
    shown = object;
    return !object ? NULL : object->native_object ? object->native_object : placeholder_for(object);
}

struct cached_object *cached_object_take_shown(void)
{
    struct cached_object *object = shown;
    shown = NULL;
    return object;
}

struct cached_object *cached_object_recognize(const void *handle)
{
    return shown && handle && handle == placeholder_for(shown) ? shown : object_from_handle(handle);
}
