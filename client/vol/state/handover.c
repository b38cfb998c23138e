#include "client/vol/state/handover.h"

#include <stdio.h>

#include "client/vol/state/native_report.h"

static void close_native(void *object, H5I_type_t type)
{
    const H5VL_class_t *native = hdf5.native;
    if (object)
        (type == H5I_FILE      ? native->file_cls.close
         : type == H5I_GROUP   ? native->group_cls.close
         : type == H5I_DATASET ? native->dataset_cls.close
         : type == H5I_ATTR    ? native->attr_cls.close
                               : native->datatype_cls.close)(object, *hdf5.usual_transfer, NULL);
}

static void close_native_object(struct cached_object *object)
{
    close_native(object->native_object, object->type);
    object->native_object = NULL;
}

static void *open_attribute_native_object(void *file, const char *path,
                                          const struct cached_object *attribute)
{
    hid_t transfer = *hdf5.usual_transfer;
    H5VL_loc_params_t place = {H5I_FILE, H5VL_OBJECT_BY_NAME,
                               .loc_data.loc_by_name = {path, *hdf5.usual_link_access}};
    H5I_type_t type = H5I_BADID;
    void *start = hdf5.native->object_cls.open(file, &place, &type, transfer, NULL);
    char owner[1 + sizeof(object_path)];
    snprintf(owner, sizeof owner, "/%s", attribute->owner);
    place.obj_type = type;
    place.loc_data.loc_by_name.name = owner;
    void *native_object =
        start ? hdf5.native->attr_cls.open(start, &place, attribute->attribute->basic.name,
                                           *hdf5.usual_attribute_access, transfer, NULL)
              : NULL;
    close_native(start, type);
    return native_object;
}

static void *open_native_object(void *file, const struct cached_object *object)
{
    char path[1 + sizeof(object_path)];
    snprintf(path, sizeof path, "/%s", object->path);
    H5VL_loc_params_t place = {.obj_type = H5I_FILE, .type = H5VL_OBJECT_BY_SELF};
    hid_t transfer = *hdf5.usual_transfer;
    if (object->type == H5I_GROUP)
        return hdf5.native->group_cls.open(file, &place, path, *hdf5.usual_group_access, transfer,
                                           NULL);
    if (object->type == H5I_DATASET)
        return hdf5.native->dataset_cls.open(file, &place, path, dataset_access_of(object),
                                             transfer, NULL);
    if (object->type == H5I_DATATYPE)
        return hdf5.native->datatype_cls.open(file, &place, path, H5P_DEFAULT, transfer, NULL);
    return open_attribute_native_object(file, path, object);
}

static hid_t space_of_native_object(const struct cached_object *object)
{
    if (object->type == H5I_DATASET)
        return native_dataset_id(object->native_object, H5VL_DATASET_GET_SPACE);
    H5VL_attr_get_args_t get = {H5VL_ATTR_GET_SPACE, .args.get_space = {H5I_INVALID_HID}};
    hdf5.native->attr_cls.get(object->native_object, &get, *hdf5.usual_transfer, NULL);
    return get.args.get_space.space_id;
}

/* Whether the native object still covers the shape by which the program has sized its buffers. */
static bool fits_native_object(struct cached_object *object)
{
    const struct layout *layout = object->values ? &object->values->layout : object->layout;
    if (object->type == H5I_GROUP || !layout)
        return true;
    hid_t space = space_of_native_object(object);
    hsize_t shape[H5S_MAX_RANK];
    int rank = hdf5.H5Sget_simple_extent_dims(space, shape, NULL);
    id_close(space);
    for (int axis = 0; rank == layout->rank && axis < rank; axis++) {
        if (shape[axis] < layout->shape[axis])
            return false;
        object->is_outgrown |= shape[axis] > layout->shape[axis];
    }
    return rank == layout->rank && (!object->is_outgrown || layout->storage == H5C_CHUNKED);
}

static void open_native_objects(struct cached_file *file)
{
    struct quiet quiet = quiet_begin();
    struct cached_object *object;
    LIST_FOREACH (object, &file->objects, in_file)
        if ((object->native_object = open_native_object(file->root->native_object, object)) &&
            !fits_native_object(object))
            close_native_object(object);
    quiet_end(quiet);
}

/* libhdf5 borrows the descriptor, so this fails only for a file that has been rewritten. */
static void hand_file_over(struct cached_file *file, fallback why)
{
    if (tools_lend(file->pin, NULL))
        return;
    file->root->native_object = native_open_late(file->name, file->settings.access, file->number);
    tools_lend(NULL, NULL);
    if (!file->root->native_object)
        return;
    open_native_objects(file);
    report_open(file->name, why, file->root->native_object, true);
    native_file_note(file->root->native_object, tools_held_state(file->pin).path);
    cached_file_unpin(file);
    if (!file->has_id) /* its objects keep it open */
        close_native_object(file->root);
}

void *hand_over(struct cached_object *object, fallback why)
{
    if (object_is_cached(object))
        hand_file_over(object->file, why);
    if (!object->native_object)
        hdf5.H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, *hdf5.error_class,
                      *hdf5.file_error, *hdf5.cannot_open,
                      "%s: the file has been changed since it was opened", object->file->name);
    return object->native_object;
}

void hand_over_identity(const uint64_t identity[2], bool writes)
{
    struct cached_file *file = cached_file_find(identity);
    if (file)
        hand_file_over(file, writes ? NATIVE_FOR_WRITING : NATIVE_FOR_SECOND_OPEN);
}
