#include "client/vol/state/native_files.h"

#include <sys/stat.h>

#include "proto/util/text.h"

static VECTOR(struct native_file *) by_fd;
static struct table by_identity;

static void forget(struct native_file *file)
{
    if (!file)
        return;
    by_fd.items[file->fd] = NULL;
    table_remove(&by_identity, &file->entry);
    buffer_deinit(&file->names);
    free(file->path);
    free(file);
}

static struct native_file *with_identity(const uint64_t identity[2])
{
    return (struct native_file *)table_find(&by_identity, identity, 2 * sizeof *identity);
}

static struct native_file *noted_as(int fd, unsigned long number)
{
    struct native_file *file = (size_t)fd < by_fd.count ? by_fd.items[fd] : NULL;
    return file && file->number == number ? file : NULL;
}

struct native_file *native_file_note(void *object, H5I_type_t type, bool *is_new)
{
    int fd;
    unsigned long number;
    *is_new = false;
    if (!native_identify(object, type, &fd, &number))
        return NULL;
    struct native_file *file = noted_as(fd, number);
    if (file)
        return file;
    while (by_fd.count <= (size_t)fd && vector_reserve(&by_fd, 1))
        vector_push(&by_fd, NULL);
    if (by_fd.count <= (size_t)fd || !(file = malloc(sizeof *file)))
        return NULL;
    struct stat status = {0};
    fstat(fd, &status);
    *file = (struct native_file){.identity = {status.st_dev, status.st_ino},
                                 .fd = fd,
                                 .number = number,
                                 .changed_at = status.st_ctim,
                                 .size = (uint64_t)status.st_size};
    forget(by_fd.items[fd]);
    forget(with_identity(file->identity));
    if (!table_add(&by_identity, &file->entry, file->identity, sizeof file->identity)) {
        free(file);
        return NULL;
    }
    *is_new = true;
    return by_fd.items[fd] = file;
}

static bool is_pinned_by(const struct native_file *file, const h5c_file *pin)
{
    uint64_t identity[2];
    h5c_file_identity(pin, identity);
    return memcmp(identity, file->identity, sizeof identity) == 0;
}

void native_file_locate(struct native_file *file, const char *path)
{
    if (!file->path)
        file->path = strdup(path);
}

struct native_file *native_file_to_help(void *object, H5I_type_t type)
{
    int fd;
    unsigned long number;
    struct native_file *file =
        native_identify(object, type, &fd, &number) ? noted_as(fd, number) : NULL;
    return file && file->path ? file : NULL;
}

bool native_file_is_open(const h5c_file *pin, size_t n_cached_datasets)
{
    uint64_t identity[2];
    h5c_file_identity(pin, identity);
    struct native_file *file = with_identity(identity);
    /* A virtual dataset opens its sources unseen. */
    if ((file || dataset_id_count() > n_cached_datasets) && native_has_open(tools_pin_path(pin)))
        return true;
    forget(file);
    return false;
}

h5c_file *native_file_pin(const struct native_file *file)
{
    h5c_client *client = service_client();
    h5c_file *pin = NULL;
    struct stat now;
    if (client && tools_pin(client, file->path, 0, &pin) == H5C_OK && is_pinned_by(file, pin) &&
        fstat(file->fd, &now) == 0 && (uint64_t)now.st_size == file->size &&
        memcmp(&now.st_ctim, &file->changed_at, sizeof now.st_ctim) == 0)
        return pin;
    h5c_close(pin);
    return NULL;
}

bool native_path_of(void *object, H5I_type_t type, char path[PROFILE_NAME_BYTES])
{
    size_t length = 0;
    H5VL_object_get_args_t get = {H5VL_OBJECT_GET_NAME,
                                  .args.get_name = {PROFILE_NAME_BYTES, path, &length}};
    if (hdf5.native->object_cls.get(object, &(H5VL_loc_params_t){.obj_type = type}, &get,
                                    *hdf5.usual_transfer, NULL) < 0 ||
        length == 0 || length >= PROFILE_NAME_BYTES)
        return false;
    memmove(path, path + 1, length);
    return true;
}

void native_file_learn(struct native_file *file, void *object, H5I_type_t type)
{
    char path[PROFILE_NAME_BYTES];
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
        service_learn(file->path, paths, file->n_names, false);
    }
    buffer_reset(&file->names);
    file->n_names = 0;
}
