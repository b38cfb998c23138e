#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/conversions.h"
#include "client/vol/answers/descent.h"
#include "client/vol/answers/properties.h"

static fallback prepare_dataset(struct cached_object *dataset, hid_t access)
{
    if (stored_type(dataset->header->type) < 0)
        return NATIVE_FOR_OBJECT;
    fallback why = layout_at(dataset->file, dataset->path, &dataset->layout);
    if (why || dataset->layout->kind != H5C_DATASET || dataset->layout->storage == H5C_VIRTUAL)
        return why ? why : NATIVE_FOR_OBJECT;
    if (access != H5P_DEFAULT && access != *hdf5.usual_dataset_access)
        dataset->access = hdf5.H5Pcopy(access);
    return dataset->access < 0 ? NATIVE_FOR_CALL : ANSWERED;
}

static fallback prepare_named_type(struct cached_object *type)
{
    hid_t decoded;
    if (datatype_of(type->header->type, &decoded) == ANSWERED)
        type->named_type = type_placeholder_make(decoded);
    id_close(decoded);
    return type->named_type.object ? ANSWERED : NATIVE_FOR_OBJECT;
}

static fallback open_at(struct cached_file *file, const char *path, H5I_type_t wanted, hid_t access,
                        struct cached_object **opened)
{
    const struct details *header;
    fallback why = details_at(file, path, ASPECT_HEADER, &header);
    if (why)
        return why;
    H5I_type_t type = header->header.kind == H5C_GROUP     ? H5I_GROUP
                      : header->header.kind == H5C_DATASET ? H5I_DATASET
                                                           : H5I_DATATYPE;
    bool fits = wanted == H5I_BADID || wanted == type;
    struct cached_object *object = fits ? cached_object_new(file, type, path) : NULL;
    if (!object) {
        tools_drop(header);
        return NATIVE_FOR_OBJECT;
    }
    object->header = header;
    if (type != H5I_GROUP)
        why = type == H5I_DATASET ? prepare_dataset(object, access) : prepare_named_type(object);
    if (why)
        cached_object_close(object);
    else
        *opened = object;
    return why;
}

fallback open_with_id(struct cached_file *file, const char *path, H5I_type_t wanted, hid_t *id)
{
    struct cached_object *object;
    fallback why = open_at(file, path, wanted, H5P_DEFAULT, &object);
    if (why || (*id = hdf5.H5VLwrap_register(object_handle(object), object->type)) >= 0)
        return why;
    cached_object_close(object);
    return NATIVE_FOR_CALL;
}

fallback open_by_name(struct cached_object *self, const char *name, H5I_type_t wanted, hid_t access,
                      struct cached_object **opened)
{
    object_path path;
    fallback why =
        link_access_is_plain(access) ? path_of_name(self, name, path) : NATIVE_FOR_ACCESS;
    return why ? why : open_at(self->file, path, wanted, access, opened);
}

static fallback path_of_object(struct cached_object *self, const H5VL_loc_params_t *place,
                               object_path path)
{
    if (place->type == H5VL_OBJECT_BY_TOKEN)
        return path_of_token(self->file, place->loc_data.loc_by_token.token, path);
    if (place->type != H5VL_OBJECT_BY_IDX)
        return path_of_place(self, place, path);
    SCOPED_LISTING *links = NULL;
    const struct listed_entry *link;
    return link_at(self, place, path, &links, &link);
}

static fallback details_of(struct cached_object *self, const H5VL_loc_params_t *place,
                           enum aspect aspect, const struct details **details)
{
    object_path path;
    fallback why = path_of_object(self, place, path);
    return why ? why : details_at(self->file, path, aspect, details);
}

fallback any_object_open(struct cached_object *self, const H5VL_loc_params_t *place,
                         struct cached_object **opened)
{
    object_path path;
    fallback why = path_of_object(self, place, path);
    return why ? why : open_at(self->file, path, H5I_BADID, H5P_DEFAULT, opened);
}

static H5O_type_t type_of(const struct header_facts *facts)
{
    return facts->kind == H5C_GROUP     ? H5O_TYPE_GROUP
           : facts->kind == H5C_DATASET ? H5O_TYPE_DATASET
                                        : H5O_TYPE_NAMED_DATATYPE;
}

static void tell_info(unsigned long file_number, const struct header_facts *facts, unsigned fields,
                      H5O_info2_t *info)
{
    memset(info, 0, sizeof *info);
    memset(&info->token, UINT8_MAX, sizeof info->token);
    info->type = H5O_TYPE_UNKNOWN;
    if (fields & H5O_INFO_BASIC) {
        info->fileno = file_number;
        info->token = token_of(facts->address);
        info->type = type_of(facts);
        info->rc = (unsigned)facts->n_hard_links;
    }
    if (fields & H5O_INFO_TIME) {
        info->atime = (time_t)facts->atime;
        info->mtime = (time_t)facts->mtime;
        info->ctime = (time_t)facts->ctime;
        info->btime = (time_t)facts->btime;
    }
    if (fields & H5O_INFO_NUM_ATTRS)
        info->num_attrs = facts->n_attributes;
}

static fallback tell_name(struct cached_object *self, const H5VL_loc_params_t *place,
                          H5VL_object_get_args_t *args)
{
    char name[1 + sizeof(object_path)] = "/";
    fallback why = path_of_object(self, place, name + 1);
    if (!why)
        give_name(name, args->args.get_name.buf, args->args.get_name.buf_size,
                  args->args.get_name.name_len);
    return why;
}

fallback any_object_get(struct cached_object *self, const H5VL_loc_params_t *place,
                        H5VL_object_get_args_t *args)
{
    if (args->op_type == H5VL_OBJECT_GET_NAME)
        return tell_name(self, place, args);
    SCOPED_DETAILS *header = NULL;
    fallback why = details_of(self, place, ASPECT_HEADER, &header);
    if (!why && args->op_type == H5VL_OBJECT_GET_TYPE)
        *args->args.get_type.obj_type = type_of(&header->header);
    else if (!why)
        tell_info(self->file->number, &header->header, args->args.get_info.fields,
                  args->args.get_info.oinfo);
    return why;
}

static fallback visit_objects(struct cached_file *file, const char *start,
                              const H5VL_object_visit_args_t *visit, herr_t *result)
{
    struct descent descent = {0};
    hid_t id;
    fallback why = visit->fields & H5O_INFO_BASIC
                       ? descend(file, start, visit->idx_type, visit->order, &descent)
                       : NATIVE_FOR_CALL;
    if (!why && !(why = open_with_id(file, start, H5I_BADID, &id))) {
        unsigned long number = file->number;
        H5O_info2_t info;
        tell_info(number, &descent.start->header, visit->fields, &info);
        *result = visit->op(id, ".", &info, visit->op_data);
        for (size_t i = 0; *result == H5_ITER_CONT && i < descent.steps.count; i++) {
            const struct descent_step *step = &descent.steps.items[i];
            if (!step->header)
                continue;
            tell_info(number, &step->header->header, visit->fields, &info);
            *result = visit->op(id, descent.paths.data + step->path_at, &info, visit->op_data);
        }
        *result = MAX(*result, H5_ITER_ERROR);
        id_close(id);
    }
    descent_deinit(&descent);
    return why;
}

fallback any_object_specific(struct cached_object *self, const H5VL_loc_params_t *place,
                             H5VL_object_specific_args_t *args, herr_t *result)
{
    object_path path;
    fallback why = path_of_place(self, place, path);
    if (why || args->op_type == H5VL_OBJECT_VISIT)
        return why ? why : visit_objects(self->file, path, &args->args.visit, result);
    if (args->op_type != H5VL_OBJECT_EXISTS && args->op_type != H5VL_OBJECT_LOOKUP)
        return NATIVE_FOR_CALL;
    SCOPED_DETAILS *header = NULL;
    if ((why = details_at(self->file, path, ASPECT_HEADER, &header)))
        return why;
    if (args->op_type == H5VL_OBJECT_EXISTS)
        *args->args.exists.exists = true;
    else
        *args->args.lookup.token_ptr = token_of(header->header.address);
    return ANSWERED;
}

static fallback tell_native_info(struct cached_object *self, const H5VL_loc_params_t *place,
                                 const struct header_facts *facts,
                                 const H5VL_native_object_get_native_info_t *get)
{
    SCOPED_DETAILS *details = NULL;
    fallback why = get->fields & H5O_NATIVE_INFO_META_SIZE
                       ? details_of(self, place, ASPECT_SIZES, &details)
                       : ANSWERED;
    if (why)
        return why;
    H5O_native_info_t *info = memset(get->ninfo, 0, sizeof *info);
    if (get->fields & H5O_NATIVE_INFO_HDR)
        info->hdr = (H5O_hdr_info_t){(unsigned)facts->version,
                                     (unsigned)facts->n_messages,
                                     (unsigned)facts->n_chunks,
                                     (unsigned)facts->flags,
                                     {facts->total, facts->meta, facts->messages, facts->free},
                                     {facts->present, facts->shared}};
    if (details) {
        const struct size_facts *sizes = &details->sizes;
        info->meta_size.obj = (H5_ih_info_t){sizes->index, sizes->heap};
        info->meta_size.attr = (H5_ih_info_t){sizes->attribute_index, sizes->attribute_heap};
    }
    return ANSWERED;
}

fallback any_object_optional(struct cached_object *self, const H5VL_loc_params_t *place,
                             H5VL_optional_args_t *args)
{
    H5VL_native_object_optional_args_t *optional = args->args;
    bool wants_comment = args->op_type == H5VL_NATIVE_OBJECT_GET_COMMENT;
    if (!wants_comment && args->op_type != H5VL_NATIVE_OBJECT_GET_NATIVE_INFO)
        return NATIVE_FOR_CALL;
    SCOPED_DETAILS *header = NULL;
    fallback why = details_of(self, place, ASPECT_HEADER, &header);
    if (why || !wants_comment)
        return why ? why
                   : tell_native_info(self, place, &header->header, &optional->get_native_info);
    const H5VL_native_object_get_comment_t *get = &optional->get_comment;
    /* libhdf5 pads a comment, and leaves one that does not fit without its NUL. */
    if (*header->comment && get->buf)
        strncpy(get->buf, header->comment, get->buf_size);
    else
        give_name("", get->buf, get->buf_size, NULL);
    give_name(header->comment, NULL, 0, get->comment_len);
    return ANSWERED;
}

fallback group_get(struct cached_object *self, H5VL_group_get_args_t *args)
{
    if (args->op_type == H5VL_GROUP_GET_GCPL)
        return group_creation_list(self->header, &args->args.get_gcpl.gcpl_id);
    SCOPED_DETAILS *header = NULL;
    fallback why = details_of(self, &args->args.get_info.loc_params, ASPECT_HEADER, &header);
    if (why || header->header.kind != H5C_GROUP)
        return why ? why : NATIVE_FOR_OBJECT;
    const struct header_facts *facts = &header->header;
    *args->args.get_info.ginfo =
        (H5G_info_t){(H5G_storage_type_t)facts->group.storage, facts->group.n_links,
                     (int64_t)facts->group.last_order, false};
    return ANSWERED;
}

#ifdef H5VL_NATIVE_GROUP_GET_OBJINFO

/* h5py compares and hashes objects by H5Gget_objinfo. */
fallback group_optional(struct cached_object *self, H5VL_optional_args_t *args)
{
    if (args->op_type != H5VL_NATIVE_GROUP_GET_OBJINFO)
        return NATIVE_FOR_CALL;
    const H5VL_native_group_get_objinfo_t *get =
        &((H5VL_native_group_optional_args_t *)args->args)->get_objinfo;
    SCOPED_DETAILS *header = NULL;
    SCOPED_LISTING *links = NULL;
    fallback why = details_of(self, &get->loc_params, ASPECT_HEADER, &header);
    const char *name = get->loc_params.loc_data.loc_by_name.name;
    if (!why && !get->follow_link && strcmp(name, ".") != 0) {
        object_path path;
        const struct listed_entry *link;
        why = link_at(self, &get->loc_params, path, &links, &link);
        if (!why && (link->basic.link != H5C_HARD_LINK || name[strlen(name) - 1] == '.'))
            why = NATIVE_FOR_CALL;
    }
    if (why || !get->statbuf)
        return why;
    const struct header_facts *facts = &header->header;
    H5G_stat_t *status = memset(get->statbuf, 0, sizeof *status);
    status->fileno[0] = self->file->number;
    status->objno[0] = facts->address;
    status->nlink = (unsigned)facts->n_hard_links;
    status->type = (H5G_obj_t)type_of(facts);
    status->mtime = (time_t)facts->ctime;
    status->ohdr = (H5O_stat_t){facts->total, facts->free, (unsigned)facts->n_messages,
                                (unsigned)facts->n_chunks};
    return ANSWERED;
}

#else

fallback group_optional(struct cached_object *self, H5VL_optional_args_t *args)
{
    (void)self, (void)args;
    return NATIVE_FOR_CALL;
}

#endif
