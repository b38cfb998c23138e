#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/descent.h"

/* Copies the path of the parent to `group`, and returns the last name, or NULL for the root. */
static const char *split_last(const char *path, object_path group)
{
    const char *slash = strrchr(path, '/');
    *(char *)mempcpy(group, path, slash ? (size_t)(slash - path) : 0) = '\0';
    return slash ? slash + 1 : *path ? path : NULL;
}

static fallback links_in_order(const struct cached_file *file, const char *path, H5_index_t index,
                               H5_iter_order_t direction, const struct listing **links,
                               struct entry_order *order)
{
    SCOPED_DETAILS *header = NULL;
    fallback why = details_at(file, path, ASPECT_HEADER, &header);
    if (why)
        return why;
    const struct header_facts *facts = &header->header;
    if (facts->kind != H5C_GROUP ||
        (index != H5_INDEX_NAME && !(facts->group.link_order & H5P_CRT_ORDER_TRACKED)))
        return NATIVE_FOR_OBJECT;
    why = listing_at(file, path, NATIVE_LINKS, links);
    return why ? why : entries_in_order(*links, index, direction, order);
}

static bool names_itself(const H5VL_loc_params_t *place)
{
    return place->type != H5VL_OBJECT_BY_NAME || strcmp(place->loc_data.loc_by_name.name, ".") == 0;
}

fallback link_at(struct cached_object *self, const H5VL_loc_params_t *place, object_path path,
                 const struct listing **links, const struct listed_entry **link)
{
    fallback why = path_of_place(self, place, path);
    if (why)
        return why;
    if (place->type != H5VL_OBJECT_BY_IDX) {
        object_path group;
        const char *name = names_itself(place) ? NULL : split_last(path, group);
        why = name ? listing_at(self->file, group, NATIVE_LINKS, links) : NATIVE_FOR_OBJECT;
        return why || (*link = listing_find(*links, name)) ? why : NATIVE_FOR_OBJECT;
    }
    const H5VL_loc_by_idx_t *by = &place->loc_data.loc_by_idx;
    struct entry_order order;
    if ((why = links_in_order(self->file, path, by->idx_type, by->order, links, &order)))
        return why;
    char *end = path + strlen(path);
    *link = entry_at(&order, by->n);
    if (!*link || (size_t)(end - path) + 1 + strlen((*link)->basic.name) >= sizeof(object_path))
        return NATIVE_FOR_OBJECT;
    stpcpy(stpcpy(end, end > path ? "/" : ""), (*link)->basic.name);
    return ANSWERED;
}

static H5L_info2_t info_of(const struct listed_entry *link)
{
    const struct entry_details *facts = link->details;
    H5L_info2_t info = {link->basic.link == H5C_EXTERNAL_LINK ? H5L_TYPE_EXTERNAL
                        : link->basic.link == H5C_SOFT_LINK   ? H5L_TYPE_SOFT
                                                              : H5L_TYPE_HARD,
                        facts->has_order,
                        (int64_t)facts->order,
                        (H5T_cset_t)facts->encoding,
                        {{{0}}}};
    if (info.type == H5L_TYPE_HARD)
        info.u.token = token_of(facts->size);
    else
        info.u.val_size = link->details->value.size;
    return info;
}

static fallback tell_value(const struct listed_entry *link, char *buffer, size_t size)
{
    if (link->basic.link == H5C_HARD_LINK)
        return NATIVE_FOR_OBJECT;
    if (!buffer || size == 0)
        return ANSWERED;
    size_t n = MIN(size, link->details->value.size);
    memcpy(buffer, link->details->value.data, n);
    if (link->basic.link == H5C_SOFT_LINK) {
        memset(buffer + n, 0, size - n);
        buffer[size - 1] = '\0';
    }
    return ANSWERED;
}

fallback link_get(struct cached_object *self, const H5VL_loc_params_t *place,
                  H5VL_link_get_args_t *args)
{
    SCOPED_LISTING *links = NULL;
    const struct listed_entry *link;
    object_path path;
    fallback why = link_at(self, place, path, &links, &link);
    if (why)
        return why;
    if (args->op_type == H5VL_LINK_GET_VAL)
        return tell_value(link, args->args.get_val.buf, args->args.get_val.buf_size);
    if (args->op_type == H5VL_LINK_GET_NAME)
        give_name(link->basic.name, args->args.get_name.name, args->args.get_name.name_size,
                  args->args.get_name.name_len);
    else if (args->args.get_info.linfo)
        *args->args.get_info.linfo = info_of(link);
    return ANSWERED;
}

/* Tries the object's header first: its group's listing may be huge, or missing from the store. */
static fallback tell_existence(const struct cached_file *file, const char *path, bool *exists)
{
    object_path group;
    const char *name = split_last(path, group);
    SCOPED_DETAILS *header = header_if_cached(file, path);
    SCOPED_LISTING *links = NULL;
    fallback why = header || !name ? ANSWERED : listing_at(file, group, NATIVE_LINKS, &links);
    if (!why)
        *exists = !links || listing_find(links, name);
    return why;
}

static fallback iterate_links(struct cached_file *file, const char *path,
                              const H5VL_link_iterate_args_t *iterate, herr_t *result)
{
    SCOPED_LISTING *links = NULL;
    struct entry_order order;
    uint64_t next = iterate->idx_p ? *iterate->idx_p : 0;
    fallback why = links_in_order(file, path, iterate->idx_type, iterate->order, &links, &order);
    if (!why && next > 0 && next >= links->n_entries)
        why = NATIVE_FOR_OBJECT;
    hid_t group;
    if (why || (why = open_with_id(file, path, H5I_GROUP, &group)))
        return why;
    for (const struct listed_entry *link; !*result && (link = entry_at(&order, next)); next++) {
        H5L_info2_t info = info_of(link);
        *result = iterate->op(group, link->basic.name, &info, iterate->op_data);
    }
    id_close(group);
    if (*result >= 0 && iterate->idx_p)
        *iterate->idx_p = next;
    return ANSWERED;
}

static fallback visit_links(struct cached_file *file, const char *path,
                            const H5VL_link_iterate_args_t *visit, herr_t *result)
{
    struct descent descent = {0};
    hid_t group;
    fallback why = descend(file, path, visit->idx_type, visit->order, &descent);
    if (!why && !(why = open_with_id(file, path, H5I_GROUP, &group))) {
        for (size_t i = 0; !*result && i < descent.steps.count; i++) {
            const struct descent_step *step = &descent.steps.items[i];
            H5L_info2_t info = info_of(step->link);
            *result = visit->op(group, descent.paths.data + step->path_at, &info, visit->op_data);
        }
        id_close(group);
    }
    descent_deinit(&descent);
    return why;
}

fallback link_specific(struct cached_object *self, const H5VL_loc_params_t *place,
                       H5VL_link_specific_args_t *args, herr_t *result)
{
    if (args->op_type == H5VL_LINK_DELETE)
        return NATIVE_FOR_WRITING;
    object_path path;
    fallback why = path_of_place(self, place, path);
    if (why)
        return why;
    if (args->op_type == H5VL_LINK_EXISTS)
        return names_itself(place) ? NATIVE_FOR_OBJECT
                                   : tell_existence(self->file, path, args->args.exists.exists);
    const H5VL_link_iterate_args_t *iterate = &args->args.iterate;
    why = (iterate->recursive ? visit_links : iterate_links)(self->file, path, iterate, result);
    *result = MAX(*result, H5_ITER_ERROR);
    return why;
}
