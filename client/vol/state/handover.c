#include "client/vol/state/handover.h"

#include <stdio.h>
#include <sys/stat.h>

#include "client/vol/state/native_files.h"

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

static void close_twin(struct cached_object *object)
{
    close_native(object->twin, object->type);
    object->twin = NULL;
}

static void *open_attribute_twin(void *file, const char *path,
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
    void *twin = start ? hdf5.native->attr_cls.open(start, &place, attribute->attribute->name,
                                                    *hdf5.usual_attribute_access, transfer, NULL)
                       : NULL;
    close_native(start, type);
    return twin;
}

static void *open_twin(void *file, const struct cached_object *object)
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
    return open_attribute_twin(file, path, object);
}

static bool open_twins(struct cached_file *file)
{
    struct cached_object *object;
    LIST_FOREACH (object, &file->objects, in_file)
        if (!(object->twin = open_twin(file->root->twin, object)))
            break;
    if (!object)
        return true;
    LIST_FOREACH (object, &file->objects, in_file)
        close_twin(object);
    close_twin(file->root);
    return false;
}

/* Returns NULL, or the cause of a failure. The path may change hands while it is being opened. */
static const char *open_file_twin(struct cached_file *file)
{
    const char *path, *path_after = NULL;
    while (!file->root->twin) {
        if (h5c_file_path(file->pin, &path))
            return h5c_last_error();
        file->root->twin = native_open_late(&(struct late_open){
            path, file->name, tools_pin_path(file->pin), file->settings.access, file->number});
        if (h5c_file_path(file->pin, &path_after) || path_after != path)
            close_twin(file->root);
        else if (!file->root->twin)
            return "libhdf5 cannot open the file that h5cached has been reading";
    }
    return NULL;
}

static const char *hand_file_over(struct cached_file *file, verdict why)
{
    const char *cause = open_file_twin(file);
    if (cause || !open_twins(file))
        return cause ? cause : "libhdf5 cannot open an object that h5cached has been reading";
    service_count(why);
    bool is_new;
    struct native_file *native = native_file_note(file->root->twin, H5I_FILE, &is_new);
    if (native)
        native_file_locate(native, tools_pin_path(file->pin));
    cached_file_unpin(file);
    if (!file->has_id) /* its objects keep it open */
        close_twin(file->root);
    return NULL;
}

void *hand_over(struct cached_object *object, verdict why)
{
    const char *cause = object->file->pin ? hand_file_over(object->file, why) : NULL;
    if (cause)
        hdf5.H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, *hdf5.error_class,
                      *hdf5.file_error, *hdf5.cannot_open, "%s", cause);
    return object->twin;
}

void hand_over_identity(const uint64_t identity[2], verdict why)
{
    struct cached_file *file = cached_file_find(identity);
    if (file && hand_file_over(file, why))
        hdf5.H5Eclear2(H5E_DEFAULT);
}

void hand_over_path(const char *path, verdict why)
{
    struct stat status;
    if (cached_files_exist() && stat(path, &status) == 0)
        hand_over_identity((uint64_t[]){status.st_dev, status.st_ino}, why);
}
