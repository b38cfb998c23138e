/*
 * The callbacks. Each answers for a cached object if it can, and else passes the call to the native
 * connector's own callback, which leaves no trace of ours on the error stack.
 */
#include "client/vol/connector.h"

#include <limits.h>

#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/conversions.h"
#include "client/vol/answers/heavy_reads.h"
#include "client/vol/answers/properties.h"
#include "client/vol/answers/virtual_datasets.h"
#include "client/vol/state/handover.h"
#include "client/vol/state/native_report.h"

#define FAILED (-1)

static H5VL_class_t connector;
/* The file whose id libhdf5 is about to seek among all ids. */
static struct cached_object *sought;
/* The file whose token size libhdf5 has just asked for. A get_object next is for a region. */
static struct cached_object *asked_for_tokens;

static struct cached_object *begin_callback(const void *handle)
{
    sought = asked_for_tokens = NULL;
    return cached_object_recognize(handle);
}

/* Returns `success` if `answer`, which sees `self`, is ANSWERED. Else `handle` becomes native. */
#define ANSWER_OR_GO_NATIVE(handle, answer, success, failure)                                      \
    do {                                                                                           \
        struct cached_object *self = begin_callback(handle);                                       \
        fallback why = object_is_cached(self) ? (answer) : NATIVE_FOR_CALL;                        \
        if (why == ANSWERED)                                                                       \
            return success;                                                                        \
        if (self && !((handle) = hand_over(self, why)))                                            \
            return failure;                                                                        \
    } while (0)
#define GO_NATIVE(handle, reason, failure) ANSWER_OR_GO_NATIVE(handle, reason, failure, failure)

static void *get_object(const void *handle)
{
    struct cached_object *object = object_from_handle(handle);
    void *shown = cached_object_show(object);
    if (!object)
        return (void *)handle;
    if (object != sought && object != asked_for_tokens)
        return shown;
    bool is_sought = object == sought;
    sought = asked_for_tokens = NULL;
    return is_sought ? (void *)handle : hand_over(object, NATIVE_FOR_CALL);
}

static herr_t close_with(herr_t (*close_native)(void *, hid_t, void **), void *handle,
                         hid_t transfer, void **request)
{
    struct cached_object *object = begin_callback(handle);
    if (!object || object->native_object) {
        herr_t rc = close_native(object ? object->native_object : handle, transfer, request);
        if (!object || rc < 0)
            return rc;
        object->native_object = NULL;
    }
    cached_object_close(object);
    return 0;
}

static void *on_attribute_create(void *handle, const H5VL_loc_params_t *place, const char *name,
                                 hid_t type, hid_t space, hid_t creation, hid_t access,
                                 hid_t transfer, void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_WRITING, NULL);
    return hdf5.native->attr_cls.create(handle, place, name, type, space, creation, access,
                                        transfer, request);
}

static void *on_attribute_open(void *handle, const H5VL_loc_params_t *place, const char *name,
                               hid_t access, hid_t transfer, void **request)
{
    struct cached_object *opened = NULL;
    service_note_browsing();
    ANSWER_OR_GO_NATIVE(handle, attribute_open(self, place, name, &opened), object_handle(opened),
                        NULL);
    return hdf5.native->attr_cls.open(handle, place, name, access, transfer, request);
}

static herr_t on_attribute_read(void *handle, hid_t type, void *buffer, hid_t transfer,
                                void **request)
{
    ANSWER_OR_GO_NATIVE(handle, attribute_read(self, type, buffer), 0, FAILED);
    return hdf5.native->attr_cls.read(handle, type, buffer, transfer, request);
}

static herr_t on_attribute_write(void *handle, hid_t type, const void *buffer, hid_t transfer,
                                 void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_WRITING, FAILED);
    return hdf5.native->attr_cls.write(handle, type, buffer, transfer, request);
}

static herr_t on_attribute_get(void *handle, H5VL_attr_get_args_t *args, hid_t transfer,
                               void **request)
{
    ANSWER_OR_GO_NATIVE(handle, attribute_get(self, args), 0, FAILED);
    return hdf5.native->attr_cls.get(handle, args, transfer, request);
}

static herr_t on_attribute_specific(void *handle, const H5VL_loc_params_t *place,
                                    H5VL_attr_specific_args_t *args, hid_t transfer, void **request)
{
    herr_t result = 0;
    service_note_browsing();
    ANSWER_OR_GO_NATIVE(handle, attribute_specific(self, place, args, &result), result, FAILED);
    return hdf5.native->attr_cls.specific(handle, place, args, transfer, request);
}

static herr_t on_attribute_optional(void *handle, H5VL_optional_args_t *args, hid_t transfer,
                                    void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_CALL, FAILED);
    return hdf5.native->attr_cls.optional(handle, args, transfer, request);
}

static herr_t on_attribute_close(void *handle, hid_t transfer, void **request)
{
    return close_with(hdf5.native->attr_cls.close, handle, transfer, request);
}

static void *on_dataset_create(void *handle, const H5VL_loc_params_t *place, const char *name,
                               hid_t link_creation, hid_t type, hid_t space, hid_t creation,
                               hid_t access, hid_t transfer, void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_WRITING, NULL);
    return hdf5.native->dataset_cls.create(handle, place, name, link_creation, type, space,
                                           creation, access, transfer, request);
}

static void *on_dataset_open(void *handle, const H5VL_loc_params_t *place, const char *name,
                             hid_t access, hid_t transfer, void **request)
{
    struct cached_object *opened = NULL;
    ANSWER_OR_GO_NATIVE(handle, open_by_name(self, name, H5I_DATASET, access, &opened),
                        object_handle(opened), NULL);
    return note_native_object(
        hdf5.native->dataset_cls.open(handle, place, name, access, transfer, request), H5I_DATASET,
        handle, place->obj_type);
}

/* Replaces each handle with its native object. libhdf5 made the array for this call alone. */
static bool all_native(size_t n, void **handles, fallback why)
{
    for (size_t i = 0; i < n; i++) {
        struct cached_object *object = begin_callback(handles[i]);
        if (object && !(handles[i] = hand_over(object, why)))
            return false;
    }
    return true;
}

static fallback read_all_cached(size_t n, void **handles, hid_t *types, hid_t *memory_spaces,
                                hid_t *file_spaces, hid_t transfer, void **buffers)
{
    const struct cached_object *first = object_from_handle(handles[0]);
    for (size_t i = 0; i < n; i++) {
        const struct cached_object *dataset = object_from_handle(handles[i]);
        if (!object_is_cached(dataset) || dataset->file != first->file ||
            (n > 1 && dataset->layout->type->has_pointers))
            return NATIVE_FOR_READ;
    }
    fallback why = ANSWERED;
    for (size_t i = 0; !why && i < n; i++)
        why = read_cached(object_from_handle(handles[i]),
                          &(struct dataset_read){types[i], memory_spaces[i], file_spaces[i],
                                                 transfer, .buffer = buffers[i]});
    return why;
}

/* Whether any dataset has grown since it was opened. Only a handover shows that, so all get one. */
static bool is_any_outgrown(size_t n, void *const *handles, fallback why)
{
    bool is_any = false;
    for (size_t i = 0; i < n; i++) {
        struct cached_object *dataset = object_from_handle(handles[i]);
        is_any |= dataset && hand_over(dataset, why) && dataset->is_outgrown;
    }
    return is_any;
}

/* Reads grown datasets. H5S_ALL must mean the old shape, by which the program sized its buffer. */
static herr_t read_as_known(size_t n, void **handles, hid_t *types, hid_t *memory_spaces,
                            const hid_t *file_spaces, hid_t transfer, void **buffers)
{
    herr_t rc = 0;
    for (size_t i = 0; rc >= 0 && i < n; i++) {
        const struct cached_object *dataset = object_from_handle(handles[i]);
        hid_t space = file_spaces[i];
        bool is_narrowed = dataset && dataset->is_outgrown && space == H5S_ALL;
        if (!all_native(1, &handles[i], NATIVE_FOR_READ) ||
            (is_narrowed && dataspace_of(dataset->layout, &space)))
            return FAILED;
        rc = hdf5.native->dataset_cls.read(1, &handles[i], &types[i], &memory_spaces[i], &space,
                                           transfer, &buffers[i], NULL);
        if (is_narrowed)
            id_close(space);
    }
    return rc;
}

static herr_t on_dataset_read(size_t n, void *handles[], hid_t types[], hid_t memory_spaces[],
                              hid_t file_spaces[], hid_t transfer, void *buffers[], void **request)
{
    const struct cached_object *first = begin_callback(handles[0]);
    bool was_cached = object_is_cached(first);
    fallback why =
        read_all_cached(n, handles, types, memory_spaces, file_spaces, transfer, buffers);
    if (why == ANSWERED)
        return 0;
    if (is_any_outgrown(n, handles, why))
        return read_as_known(n, handles, types, memory_spaces, file_spaces, transfer, buffers);
    if (!all_native(n, handles, why))
        return FAILED;
    if (n == 1 && !was_cached &&
        heavy_read(*handles, &(struct dataset_read){*types, *memory_spaces, *file_spaces, transfer,
                                                    .buffer = *buffers}))
        return 0;
    int64_t began_at = report_read_begins();
    herr_t rc =
        read_natively(n, handles, types, memory_spaces, file_spaces, transfer, buffers, request);
    for (size_t i = 0; began_at && i < n; i++)
        report_native_read(handles[i], types[i], file_spaces[i], began_at, rc < 0);
    return rc;
}

static herr_t on_dataset_write(size_t n, void *handles[], hid_t types[], hid_t memory_spaces[],
                               hid_t file_spaces[], hid_t transfer, const void *buffers[],
                               void **request)
{
    if (!all_native(n, handles, NATIVE_FOR_WRITING))
        return FAILED;
    return hdf5.native->dataset_cls.write(n, handles, types, memory_spaces, file_spaces, transfer,
                                          buffers, request);
}

static herr_t on_dataset_get(void *handle, H5VL_dataset_get_args_t *args, hid_t transfer,
                             void **request)
{
    struct cached_object *dataset = object_from_handle(handle);
    if (dataset && dataset->is_outgrown && args->op_type == H5VL_DATASET_GET_SPACE)
        return dataset_get(dataset, args) ? FAILED : 0;
    ANSWER_OR_GO_NATIVE(handle, dataset_get(self, args), 0, FAILED);
    return hdf5.native->dataset_cls.get(handle, args, transfer, request);
}

static herr_t on_dataset_specific(void *handle, H5VL_dataset_specific_args_t *args, hid_t transfer,
                                  void **request)
{
    struct cached_object *dataset = object_from_handle(handle);
    GO_NATIVE(handle, NATIVE_FOR_CALL, FAILED);
    if (dataset && args->op_type == H5VL_DATASET_REFRESH)
        dataset->is_outgrown = false;
    return hdf5.native->dataset_cls.specific(handle, args, transfer, request);
}

static herr_t on_dataset_optional(void *handle, H5VL_optional_args_t *args, hid_t transfer,
                                  void **request)
{
    ANSWER_OR_GO_NATIVE(handle, dataset_optional(self, args), 0, FAILED);
    return hdf5.native->dataset_cls.optional(handle, args, transfer, request);
}

static herr_t on_dataset_close(void *handle, hid_t transfer, void **request)
{
    const struct cached_object *object = object_from_handle(handle);
    heavy_reads_forget(object ? object->native_object : handle);
    return close_with(hdf5.native->dataset_cls.close, handle, transfer, request);
}

static void *on_datatype_commit(void *handle, const H5VL_loc_params_t *place, const char *name,
                                hid_t type, hid_t link_creation, hid_t creation, hid_t access,
                                hid_t transfer, void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_WRITING, NULL);
    return hdf5.native->datatype_cls.commit(handle, place, name, type, link_creation, creation,
                                            access, transfer, request);
}

static void *on_datatype_open(void *handle, const H5VL_loc_params_t *place, const char *name,
                              hid_t access, hid_t transfer, void **request)
{
    struct cached_object *opened = NULL;
    ANSWER_OR_GO_NATIVE(handle, open_by_name(self, name, H5I_DATATYPE, access, &opened),
                        object_handle(opened), NULL);
    return note_native_object(
        hdf5.native->datatype_cls.open(handle, place, name, access, transfer, request),
        H5I_DATATYPE, handle, place->obj_type);
}

static herr_t on_datatype_get(void *handle, H5VL_datatype_get_args_t *args, hid_t transfer,
                              void **request)
{
    ANSWER_OR_GO_NATIVE(handle, datatype_get(self, args), 0, FAILED);
    return hdf5.native->datatype_cls.get(handle, args, transfer, request);
}

static herr_t on_datatype_specific(void *handle, H5VL_datatype_specific_args_t *args,
                                   hid_t transfer, void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_CALL, FAILED);
    return hdf5.native->datatype_cls.specific(handle, args, transfer, request);
}

static herr_t on_datatype_close(void *handle, hid_t transfer, void **request)
{
    return close_with(hdf5.native->datatype_cls.close, handle, transfer, request);
}

static void *on_file_create(const char *name, unsigned flags, hid_t creation, hid_t access,
                            hid_t transfer, void **request)
{
    (void)transfer, (void)request;
    begin_callback(NULL);
    return file_open_or_create(name, flags, creation, access);
}

static void *on_file_open(const char *name, unsigned flags, hid_t access, hid_t transfer,
                          void **request)
{
    return on_file_create(name, flags, 0, access, transfer, request);
}

static fallback answer_file_get(struct cached_object *self, H5VL_file_get_args_t *args)
{
    asked_for_tokens = args->op_type == H5VL_FILE_GET_CONT_INFO ? self : NULL;
    return file_get(self, args);
}

static herr_t on_file_get(void *handle, H5VL_file_get_args_t *args, hid_t transfer, void **request)
{
    ANSWER_OR_GO_NATIVE(handle, answer_file_get(self, args), 0, FAILED);
    return hdf5.native->file_cls.get(handle, args, transfer, request);
}

static herr_t on_file_specific(void *handle, H5VL_file_specific_args_t *args, hid_t transfer,
                               void **request)
{
    if (args->op_type == H5VL_FILE_IS_EQUAL)
        GO_NATIVE(args->args.is_equal.obj2, NATIVE_FOR_CALL, FAILED);
    /* There is nothing to flush in a file that is open for reading. */
    ANSWER_OR_GO_NATIVE(handle, args->op_type == H5VL_FILE_FLUSH ? ANSWERED : NATIVE_FOR_CALL, 0,
                        FAILED);
    return hdf5.native->file_cls.specific(handle, args, transfer, request);
}

static herr_t on_file_optional(void *handle, H5VL_optional_args_t *args, hid_t transfer,
                               void **request)
{
    ANSWER_OR_GO_NATIVE(handle, file_optional(self, args), 0, FAILED);
    return hdf5.native->file_cls.optional(handle, args, transfer, request);
}

static herr_t on_file_close(void *handle, hid_t transfer, void **request)
{
    if (native_is_opening_late())
        return 0;
    struct cached_object *object = begin_callback(handle);
    fallback why = object_is_cached(object) ? file_close(object) : ANSWERED;
    if (why && !hand_over(object, why))
        return FAILED;
    void *native = object ? object->native_object : handle;
    struct native_file *file = native ? native_file_to_help(native, H5I_FILE) : NULL;
    if (file)
        native_file_learn_now(file);
    return close_with(hdf5.native->file_cls.close, handle, transfer, request);
}

static void *on_group_create(void *handle, const H5VL_loc_params_t *place, const char *name,
                             hid_t link_creation, hid_t creation, hid_t access, hid_t transfer,
                             void **request)
{
    GO_NATIVE(handle, NATIVE_FOR_WRITING, NULL);
    return hdf5.native->group_cls.create(handle, place, name, link_creation, creation, access,
                                         transfer, request);
}

static void *on_group_open(void *handle, const H5VL_loc_params_t *place, const char *name,
                           hid_t access, hid_t transfer, void **request)
{
    struct cached_object *opened = NULL;
    ANSWER_OR_GO_NATIVE(handle, open_by_name(self, name, H5I_GROUP, access, &opened),
                        object_handle(opened), NULL);
    return note_native_object(
        hdf5.native->group_cls.open(handle, place, name, access, transfer, request), H5I_GROUP,
        handle, place->obj_type);
}

static herr_t on_group_get(void *handle, H5VL_group_get_args_t *args, hid_t transfer,
                           void **request)
{
    ANSWER_OR_GO_NATIVE(handle, group_get(self, args), 0, FAILED);
    return hdf5.native->group_cls.get(handle, args, transfer, request);
}

static herr_t on_group_specific(void *handle, H5VL_group_specific_args_t *args, hid_t transfer,
                                void **request)
{
    if (args->op_type == H5VL_GROUP_MOUNT)
        GO_NATIVE(args->args.mount.child_file, NATIVE_FOR_CALL, FAILED);
    GO_NATIVE(handle, NATIVE_FOR_CALL, FAILED);
    return hdf5.native->group_cls.specific(handle, args, transfer, request);
}

static herr_t on_group_optional(void *handle, H5VL_optional_args_t *args, hid_t transfer,
                                void **request)
{
    ANSWER_OR_GO_NATIVE(handle, group_optional(self, args), 0, FAILED);
    return hdf5.native->group_cls.optional(handle, args, transfer, request);
}

static herr_t on_group_close(void *handle, hid_t transfer, void **request)
{
    return close_with(hdf5.native->group_cls.close, handle, transfer, request);
}

static herr_t on_link_create(H5VL_link_create_args_t *args, void *handle,
                             const H5VL_loc_params_t *place, hid_t creation, hid_t access,
                             hid_t transfer, void **request)
{
    if (args->op_type == H5VL_LINK_CREATE_HARD)
        GO_NATIVE(args->args.hard.curr_obj, NATIVE_FOR_WRITING, FAILED);
    GO_NATIVE(handle, NATIVE_FOR_WRITING, FAILED);
    return hdf5.native->link_cls.create(args, handle, place, creation, access, transfer, request);
}

static herr_t on_link_copy(void *from, const H5VL_loc_params_t *from_place, void *to,
                           const H5VL_loc_params_t *to_place, hid_t creation, hid_t access,
                           hid_t transfer, void **request)
{
    GO_NATIVE(from, NATIVE_FOR_WRITING, FAILED);
    GO_NATIVE(to, NATIVE_FOR_WRITING, FAILED);
    return hdf5.native->link_cls.copy(from, from_place, to, to_place, creation, access, transfer,
                                      request);
}

static herr_t on_link_move(void *from, const H5VL_loc_params_t *from_place, void *to,
                           const H5VL_loc_params_t *to_place, hid_t creation, hid_t access,
                           hid_t transfer, void **request)
{
    GO_NATIVE(from, NATIVE_FOR_WRITING, FAILED);
    GO_NATIVE(to, NATIVE_FOR_WRITING, FAILED);
    return hdf5.native->link_cls.move(from, from_place, to, to_place, creation, access, transfer,
                                      request);
}

static herr_t on_link_get(void *handle, const H5VL_loc_params_t *place, H5VL_link_get_args_t *args,
                          hid_t transfer, void **request)
{
    service_note_browsing();
    ANSWER_OR_GO_NATIVE(handle, link_get(self, place, args), 0, FAILED);
    return hdf5.native->link_cls.get(handle, place, args, transfer, request);
}

static herr_t on_link_specific(void *handle, const H5VL_loc_params_t *place,
                               H5VL_link_specific_args_t *args, hid_t transfer, void **request)
{
    herr_t result = 0;
    if (args->op_type == H5VL_LINK_ITER)
        service_note_browsing();
    ANSWER_OR_GO_NATIVE(handle, link_specific(self, place, args, &result), result, FAILED);
    return hdf5.native->link_cls.specific(handle, place, args, transfer, request);
}

static void *on_object_open(void *handle, const H5VL_loc_params_t *place, H5I_type_t *type,
                            hid_t transfer, void **request)
{
    struct cached_object *opened = NULL;
    ANSWER_OR_GO_NATIVE(handle, any_object_open(self, place, &opened),
                        (*type = opened->type, object_handle(opened)), NULL);
    void *object = hdf5.native->object_cls.open(handle, place, type, transfer, request);
    /* Skip an object that is opened by its token: finding its name would search the whole file. */
    return object && place->type != H5VL_OBJECT_BY_TOKEN
               ? note_native_object(object, *type, handle, place->obj_type)
               : object;
}

static herr_t on_object_copy(void *from, const H5VL_loc_params_t *from_place, const char *from_name,
                             void *to, const H5VL_loc_params_t *to_place, const char *to_name,
                             hid_t copying, hid_t link_creation, hid_t transfer, void **request)
{
    GO_NATIVE(from, NATIVE_FOR_CALL, FAILED);
    GO_NATIVE(to, NATIVE_FOR_WRITING, FAILED);
    return hdf5.native->object_cls.copy(from, from_place, from_name, to, to_place, to_name, copying,
                                        link_creation, transfer, request);
}

/* After H5VL_OBJECT_GET_FILE, libhdf5 seeks the file's id, and makes one if it finds none. */
static fallback answer_object_get(struct cached_object *self, const H5VL_loc_params_t *place,
                                  H5VL_object_get_args_t *args)
{
    if (args->op_type != H5VL_OBJECT_GET_FILE)
        return any_object_get(self, place, args);
    struct cached_file *file = self->file;
    *args->args.get_file.file = object_handle(file->root);
    sought = file->has_id ? file->root : NULL;
    file->has_id = true;
    return ANSWERED;
}

static herr_t on_object_get(void *handle, const H5VL_loc_params_t *place,
                            H5VL_object_get_args_t *args, hid_t transfer, void **request)
{
    ANSWER_OR_GO_NATIVE(handle, answer_object_get(self, place, args), 0, FAILED);
    return hdf5.native->object_cls.get(handle, place, args, transfer, request);
}

static herr_t on_object_specific(void *handle, const H5VL_loc_params_t *place,
                                 H5VL_object_specific_args_t *args, hid_t transfer, void **request)
{
    herr_t result = 0;
    if (args->op_type == H5VL_OBJECT_VISIT)
        service_note_browsing();
    ANSWER_OR_GO_NATIVE(handle, any_object_specific(self, place, args, &result), result, FAILED);
    return hdf5.native->object_cls.specific(handle, place, args, transfer, request);
}

static herr_t on_object_optional(void *handle, const H5VL_loc_params_t *place,
                                 H5VL_optional_args_t *args, hid_t transfer, void **request)
{
    ANSWER_OR_GO_NATIVE(handle, any_object_optional(self, place, args), 0, FAILED);
    return hdf5.native->object_cls.optional(handle, place, args, transfer, request);
}

/* A placeholder will do for tokens: the native connector needs only the size of an address. */
static void *for_tokens(void *handle)
{
    struct cached_object *object = begin_callback(handle);
    return object ? cached_object_show(object) : handle;
}

static herr_t on_token_to_text(void *handle, H5I_type_t type, const H5O_token_t *token, char **text)
{
    return hdf5.native->token_cls.to_str(for_tokens(handle), type, token, text);
}

static herr_t on_token_from_text(void *handle, H5I_type_t type, const char *text,
                                 H5O_token_t *token)
{
    return hdf5.native->token_cls.from_str(for_tokens(handle), type, text, token);
}

/* libhdf5's older calls refuse any file whose last connector is not the native one. */
static herr_t on_get_class(void *handle, H5VL_get_conn_lvl_t level, const H5VL_class_t **found)
{
    (void)handle;
    *found = level == H5VL_GET_CONN_LVL_CURR ? &connector : hdf5.native;
    return 0;
}

/* Removes the connector's folder, so the program sees the plugin folders that it would have had. */
static herr_t on_initialize(hid_t initialization)
{
    (void)initialization;
    unsigned n_folders = 0;
    hdf5.H5PLsize(&n_folders);
    while (n_folders-- > 0) {
        char folder[PATH_MAX] = "";
        if (hdf5.H5PLget(n_folders, folder, sizeof folder - 1) > 0 && is_connector_folder(folder))
            hdf5.H5PLremove(n_folders);
    }
    return 0;
}

static herr_t on_terminate(void)
{
    service_finish();
    native_files_forget();
    stored_types_forget();
    internals_forget();
    return 0;
}

/* A callback that is not replaced here gets only native objects, or ignores its object. */
const H5VL_class_t *connector_class(void)
{
    connector = *hdf5.native;
    connector.value = CONNECTOR_VALUE;
    connector.name = CONNECTOR_NAME;
    connector.initialize = on_initialize;
    connector.terminate = on_terminate;
    connector.wrap_cls.get_object = get_object;
    connector.attr_cls = (H5VL_attr_class_t){
        on_attribute_create, on_attribute_open,     on_attribute_read,     on_attribute_write,
        on_attribute_get,    on_attribute_specific, on_attribute_optional, on_attribute_close};
    connector.dataset_cls = (H5VL_dataset_class_t){
        on_dataset_create, on_dataset_open,     on_dataset_read,     on_dataset_write,
        on_dataset_get,    on_dataset_specific, on_dataset_optional, on_dataset_close};
    connector.datatype_cls = (H5VL_datatype_class_t){
        on_datatype_commit, on_datatype_open, on_datatype_get, on_datatype_specific, NULL,
        on_datatype_close};
    connector.file_cls = (H5VL_file_class_t){on_file_create,   on_file_open,     on_file_get,
                                             on_file_specific, on_file_optional, on_file_close};
    connector.group_cls =
        (H5VL_group_class_t){on_group_create,   on_group_open,     on_group_get,
                             on_group_specific, on_group_optional, on_group_close};
    connector.link_cls = (H5VL_link_class_t){on_link_create, on_link_copy,     on_link_move,
                                             on_link_get,    on_link_specific, NULL};
    connector.object_cls = (H5VL_object_class_t){on_object_open, on_object_copy, on_object_get,
                                                 on_object_specific, on_object_optional};
    connector.introspect_cls.get_conn_cls = on_get_class;
    connector.token_cls.to_str = on_token_to_text;
    connector.token_cls.from_str = on_token_from_text;
    return &connector;
}
