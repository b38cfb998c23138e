#include "client/vol/state/native_files.h"

#include "proto/util/text.h"

static VECTOR(struct native_file *) by_fd;

static void forget(size_t fd)
{
    struct native_file *file = by_fd.items[fd];
    if (file)
        buffer_deinit(&file->names);
    free(file);
    by_fd.items[fd] = NULL;
}

void native_files_forget(void)
{
    for (size_t fd = 0; fd < by_fd.count; fd++)
        forget(fd);
    vector_deinit(&by_fd);
}

static struct native_file *noted_as(int fd, const struct watched_open *open)
{
    struct native_file *file = (size_t)fd < by_fd.count ? by_fd.items[fd] : NULL;
    return file && file->open.serial == open->serial ? file : NULL;
}

struct native_file *native_file_note(void *file, const char *path)
{
    int fd = native_descriptor(file, H5I_FILE);
    struct watched_open open = tools_watched_open(fd, NULL, NULL);
    if (!open.serial || noted_as(fd, &open))
        return NULL;
    while (by_fd.count <= (size_t)fd && vector_reserve(&by_fd, 1))
        vector_push(&by_fd, NULL);
    size_t size = strlen(path) + 1;
    struct native_file *noted = (size_t)fd < by_fd.count ? malloc(sizeof *noted + size) : NULL;
    if (!noted)
        return NULL;
    *noted = (struct native_file){.fd = fd, .open = open};
    memcpy(noted->path, path, size);
    forget((size_t)fd);
    return by_fd.items[fd] = noted;
}

struct native_file *native_file_to_help(void *object, H5I_type_t type)
{
    int fd = native_descriptor(object, type);
    struct watched_open open = tools_watched_open(fd, NULL, NULL);
    return noted_as(fd, &open);
}

hid_t native_dataset_id(void *dataset, H5VL_dataset_get_t what)
{
    H5VL_dataset_get_args_t get = {.op_type = what};
    hid_t *id = what == H5VL_DATASET_GET_SPACE  ? &get.args.get_space.space_id
                : what == H5VL_DATASET_GET_TYPE ? &get.args.get_type.type_id
                : what == H5VL_DATASET_GET_DAPL ? &get.args.get_dapl.dapl_id
                                                : &get.args.get_dcpl.dcpl_id;
    return hdf5.native->dataset_cls.get(dataset, &get, *hdf5.usual_transfer, NULL) < 0
               ? H5I_INVALID_HID
               : *id;
}

uint64_t native_address(void *object, H5I_type_t type)
{
    H5O_info2_t info;
    H5VL_object_get_args_t get = {H5VL_OBJECT_GET_INFO, .args.get_info = {H5O_INFO_BASIC, &info}};
    return hdf5.native->object_cls.get(object, &(H5VL_loc_params_t){.obj_type = type}, &get,
                                       *hdf5.usual_transfer, NULL) < 0
               ? HADDR_UNDEF
               : address_of(&info.token);
}

bool native_file_name(void *object, H5I_type_t type, char name[PATH_MAX])
{
    size_t length = PATH_MAX;
    H5VL_file_get_args_t get = {H5VL_FILE_GET_NAME,
                                .args.get_name = {type, PATH_MAX, name, &length}};
    return hdf5.native->file_cls.get(object, &get, *hdf5.usual_transfer, NULL) >= 0 &&
           length < PATH_MAX;
}

bool native_path_of(void *object, H5I_type_t type, char path[DETAILS_NAME_BYTES])
{
    size_t length = 0;
    H5VL_object_get_args_t get = {H5VL_OBJECT_GET_NAME,
                                  .args.get_name = {DETAILS_NAME_BYTES, path, &length}};
    if (hdf5.native->object_cls.get(object, &(H5VL_loc_params_t){.obj_type = type}, &get,
                                    *hdf5.usual_transfer, NULL) < 0 ||
        length == 0 || length >= DETAILS_NAME_BYTES)
        return false;
    memmove(path, path + 1, length);
    return true;
}

void native_file_learn(struct native_file *file, void *object, H5I_type_t type)
{
    char path[DETAILS_NAME_BYTES];
    if (file->n_names_covered > 0) {
        file->n_names_covered--;
    } else if (native_path_of(object, type, path)) {
        buffer_append(&file->names, path, strlen(path) + 1);
        if (++file->n_names == MOST_PATHS_TO_LEARN)
            native_file_learn_now(file);
    }
}

void native_file_learn_now(struct native_file *file)
{
    if (file->n_names > 0 && !file->names.failed) {
        const char *paths[MOST_PATHS_TO_LEARN] = {file->names.data};
        for (size_t i = 1; i < file->n_names; i++)
            paths[i] = text_after(paths[i - 1]);
        service_learn(file->path, file->fd, paths, file->n_names, false);
    }
    buffer_reset(&file->names);
    file->n_names = 0;
}
