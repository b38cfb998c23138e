#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/conversions.h"
#include "client/vol/answers/properties.h"

static fallback attributes_of(struct cached_object *self, const H5VL_loc_params_t *place,
                              object_path owner, const struct listing **attributes)
{
    fallback why = path_of_place(self, place, owner);
    return why ? why : listing_at(self->file, owner, NATIVE_ATTRIBUTES, attributes);
}

/* libhdf5's native order by creation is that of their index, if they have one, else as stored. */
static fallback attributes_in_order(const struct cached_file *file, const char *owner,
                                    const struct listing *attributes, H5_index_t index,
                                    H5_iter_order_t direction, struct entry_order *order)
{
    SCOPED_DETAILS *header = NULL;
    if (index == H5_INDEX_CRT_ORDER && direction == H5_ITER_NATIVE &&
        !details_at(file, owner, ASPECT_HEADER, &header)) {
        bool are_in_header = header->header.present & H5O_SHMESG_ATTR_FLAG;
        if (are_in_header || !(header->header.attribute_order & H5P_CRT_ORDER_INDEXED))
            index = H5_INDEX_NAME;
        else
            direction = H5_ITER_INC;
    }
    return entries_in_order(attributes, index, direction, order);
}

static fallback attribute_at(struct cached_object *self, const H5VL_loc_params_t *place,
                             const char *name, object_path owner, const struct listing **attributes,
                             const struct listed_entry **attribute)
{
    fallback why = attributes_of(self, place, owner, attributes);
    if (why)
        return why;
    if (place->type == H5VL_OBJECT_BY_IDX) {
        const H5VL_loc_by_idx_t *by = &place->loc_data.loc_by_idx;
        struct entry_order order;
        why = attributes_in_order(self->file, owner, *attributes, by->idx_type, by->order, &order);
        *attribute = entry_at(&order, by->n);
    } else {
        *attribute = listing_find(*attributes, name);
    }
    return why || *attribute ? why : NATIVE_FOR_OBJECT;
}

fallback attribute_open(struct cached_object *self, const H5VL_loc_params_t *place,
                        const char *name, struct cached_object **opened)
{
    SCOPED_LISTING *attributes = NULL;
    const struct listed_entry *member;
    object_path owner;
    fallback why = attribute_at(self, place, name, owner, &attributes, &member);
    if (why)
        return why;
    const struct attribute_values *values = tools_attribute_values(member->details->layout);
    char *owner_copy = strdup(owner);
    /* Used as a location, the attribute stands for where its owner's name started, as natively. */
    const char *path = place->type == H5VL_OBJECT_BY_NAME ? self->path : owner;
    if (!values || !owner_copy || stored_type(member->details->value) < 0 ||
        !(*opened = cached_object_new(self->file, H5I_ATTR, path))) {
        free(owner_copy);
        tools_drop(values);
        return NATIVE_FOR_OBJECT;
    }
    (*opened)->attributes = attributes;
    (*opened)->attribute = member;
    (*opened)->values = values;
    (*opened)->owner = owner_copy;
    attributes = NULL;
    return ANSWERED;
}

fallback attribute_read(struct cached_object *self, hid_t type, void *buffer)
{
    const struct attribute_values *values = self->values;
    struct type_conversion conversion;
    fallback why = conversion_plan(self->attribute->details->value, values->layout.type, type,
                                   *hdf5.usual_transfer, &conversion);
    size_t n = values->n_elements;
    if (why || n == 0)
        return why;
    if (conversion.is_copy) {
        memcpy(buffer, values->elements, n * conversion.to_size);
        return ANSWERED;
    }
    size_t room = n * conversion.room;
    char *elements = calloc(conversion.needs_background ? 2 : 1, room);
    if (!elements)
        return NATIVE_FOR_READ;
    memcpy(elements, values->elements, n * conversion.from_size);
    char *background = conversion.needs_background
                           ? memcpy(elements + room, buffer, n * conversion.to_size)
                           : NULL;
    if (!(why = conversion_run(&conversion, n, elements, background)))
        memcpy(buffer, elements, n * conversion.to_size);
    free(elements);
    return why;
}

static H5A_info_t info_of(const struct listed_entry *attribute)
{
    const struct entry_details *facts = attribute->details;
    return (H5A_info_t){facts->has_order, (H5O_msg_crt_idx_t)facts->order,
                        (H5T_cset_t)facts->encoding, facts->size};
}

/* Falls back if no order is tracked: libhdf5's creation index then depends on earlier calls. */
static fallback tell_info(struct cached_object *self, const H5VL_attr_get_info_args_t *get)
{
    SCOPED_LISTING *attributes = NULL;
    SCOPED_DETAILS *header = NULL;
    const struct listed_entry *attribute = self->attribute;
    object_path owner;
    bool is_open = get->loc_params.type == H5VL_OBJECT_BY_SELF;
    fallback why = is_open ? ANSWERED
                           : attribute_at(self, &get->loc_params, get->attr_name, owner,
                                          &attributes, &attribute);
    if (why ||
        (why = details_at(self->file, is_open ? self->owner : owner, ASPECT_HEADER, &header)))
        return why;
    if (!(header->header.attribute_order & H5P_CRT_ORDER_TRACKED))
        return NATIVE_FOR_CALL;
    *get->ainfo = info_of(attribute);
    return ANSWERED;
}

static fallback tell_name(struct cached_object *self, const H5VL_attr_get_name_args_t *get)
{
    SCOPED_LISTING *attributes = NULL;
    const struct listed_entry *attribute = self->attribute;
    object_path owner;
    fallback why = get->loc_params.type == H5VL_OBJECT_BY_SELF
                       ? ANSWERED
                       : attribute_at(self, &get->loc_params, NULL, owner, &attributes, &attribute);
    if (!why)
        give_name(attribute->basic.name, get->buf, get->buf_size, get->attr_name_len);
    return why;
}

fallback attribute_get(struct cached_object *self, H5VL_attr_get_args_t *args)
{
    switch (args->op_type) {
    case H5VL_ATTR_GET_ACPL:
        return attribute_creation_list(self->attribute, &args->args.get_acpl.acpl_id);
    case H5VL_ATTR_GET_INFO:
        return tell_info(self, &args->args.get_info);
    case H5VL_ATTR_GET_NAME:
        return tell_name(self, &args->args.get_name);
    case H5VL_ATTR_GET_SPACE:
        return dataspace_of(&self->values->layout, &args->args.get_space.space_id);
    case H5VL_ATTR_GET_STORAGE_SIZE:
        *args->args.get_storage_size.data_size = self->attribute->details->size;
        return ANSWERED;
    case H5VL_ATTR_GET_TYPE:
        return open_type(self->file, self->attribute->details->value, self->values->layout.address,
                         &args->args.get_type.type_id);
    default:
        return NATIVE_FOR_CALL;
    }
}

static fallback iterate_attributes(struct cached_file *file, const char *owner,
                                   const struct listing *attributes,
                                   const H5VL_attr_iterate_args_t *iterate, herr_t *result)
{
    struct entry_order order;
    uint64_t next = iterate->idx ? *iterate->idx : 0;
    fallback why = next > 0 && next >= attributes->n_entries
                       ? NATIVE_FOR_OBJECT
                       : attributes_in_order(file, owner, attributes, iterate->idx_type,
                                             iterate->order, &order);
    hid_t id;
    if (why || (why = open_with_id(file, owner, H5I_BADID, &id)))
        return why;
    for (const struct listed_entry *member; !*result && (member = entry_at(&order, next)); next++) {
        H5A_info_t info = info_of(member);
        *result = iterate->op(id, member->basic.name, &info, iterate->op_data);
    }
    id_close(id);
    if (iterate->idx)
        *iterate->idx = next;
    return ANSWERED;
}

fallback attribute_specific(struct cached_object *self, const H5VL_loc_params_t *place,
                            H5VL_attr_specific_args_t *args, herr_t *result)
{
    if (args->op_type != H5VL_ATTR_EXISTS && args->op_type != H5VL_ATTR_ITER)
        return NATIVE_FOR_WRITING;
    SCOPED_LISTING *attributes = NULL;
    object_path owner;
    fallback why = attributes_of(self, place, owner, &attributes);
    if (why || args->op_type == H5VL_ATTR_ITER)
        return why ? why
                   : iterate_attributes(self->file, owner, attributes, &args->args.iterate, result);
    *args->args.exists.exists = listing_find(attributes, args->args.exists.name);
    return ANSWERED;
}
