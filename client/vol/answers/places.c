#include "client/vol/answers/places.h"

#include "proto/model/status.h"

fallback path_of_name(const struct cached_object *from, const char *name, object_path path)
{
    char *end = stpcpy(path, *name == '/' ? "" : from->path);
    if (strcmp(name, ".") == 0)
        return ANSWERED;
    bool ends_in_dot = !*name;
    for (size_t length; (length = strcspn(name += strspn(name, "/"), "/")); name += length) {
        ends_in_dot = length == 1 && *name == '.';
        if (ends_in_dot)
            continue;
        if ((size_t)(end - path) + 1 + length >= sizeof(object_path))
            return NATIVE_FOR_OBJECT;
        if (end > path)
            *end++ = '/';
        end = mempcpy(end, name, length);
    }
    *end = '\0';
    return ends_in_dot ? NATIVE_FOR_OBJECT : ANSWERED;
}

fallback path_of_place(const struct cached_object *from, const H5VL_loc_params_t *place,
                       object_path path)
{
    const char *name = ".";
    hid_t access = H5P_DEFAULT;
    if (place->type == H5VL_OBJECT_BY_NAME) {
        name = place->loc_data.loc_by_name.name;
        access = place->loc_data.loc_by_name.lapl_id;
    } else if (place->type == H5VL_OBJECT_BY_IDX) {
        name = place->loc_data.loc_by_idx.name;
        access = place->loc_data.loc_by_idx.lapl_id;
    } else if (place->type != H5VL_OBJECT_BY_SELF) {
        return NATIVE_FOR_CALL;
    }
    return name && link_access_is_plain(access) ? path_of_name(from, name, path)
                                                : NATIVE_FOR_ACCESS;
}

static fallback look_up(const struct cached_file *file, const struct question *question,
                        const void **answer)
{
    if (question->kind == QUESTION_LIST || question->aspect == ASPECT_SIZES)
        service_note_browsing();
    int rc = tools_look_up(file->client, file->pin, question,
                           service_client() ? ASK_CACHED_ONLY : ASK_NOTHING, answer);
    if (rc == STATUS_UNKNOWN) {
        struct held_state held = tools_held_state(file->pin);
        service_learn(held.path, held.fd, &question->name, 1, true);
    }
    return service_fallback(rc, NATIVE_FOR_OBJECT);
}

fallback details_at(const struct cached_file *file, const char *path, enum aspect aspect,
                    const struct details **details)
{
    fallback why = look_up(file, &(struct question){QUESTION_DETAILS, path, .aspect = aspect},
                           (const void **)details);
    if (why || !(*details)->is_empty)
        return why;
    tools_drop(*details);
    *details = NULL;
    return NATIVE_FOR_OBJECT;
}

fallback listing_at(const struct cached_file *file, const char *path, h5c_order order,
                    const struct listing **listing)
{
    fallback why = look_up(file, &(struct question){QUESTION_LIST, path, .order = order},
                           (const void **)listing);
    if (why || (*listing)->by_name)
        return why;
    tools_drop(*listing); /* only a damaged file has one name twice */
    *listing = NULL;
    return NATIVE_FOR_OBJECT;
}

fallback layout_at(const struct cached_file *file, const char *path, const struct layout **layout)
{
    return look_up(file, &(struct question){QUESTION_DESCRIBE, .name = path},
                   (const void **)layout);
}

const struct details *header_if_cached(const struct cached_file *file, const char *path)
{
    const struct details *header;
    struct question question = {QUESTION_DETAILS, path, .aspect = ASPECT_HEADER};
    if (tools_look_up(file->client, file->pin, &question, ASK_NOTHING, (const void **)&header) ||
        !header->is_empty)
        return header;
    tools_drop(header);
    return NULL;
}

fallback entries_in_order(const struct listing *listing, H5_index_t index,
                          H5_iter_order_t direction, struct entry_order *order)
{
    bool is_native = direction == H5_ITER_NATIVE;
    *order = (struct entry_order){listing,
                                  is_native                ? NULL
                                  : index == H5_INDEX_NAME ? listing->by_name
                                                           : listing->by_order,
                                  direction == H5_ITER_DEC};
    /* libhdf5's native order by creation depends on how the entries are stored. */
    bool is_known = index == H5_INDEX_NAME || listing->n_entries <= 1 || order->sorted;
    return is_known ? ANSWERED : NATIVE_FOR_CALL;
}

const struct listed_entry *entry_at(const struct entry_order *order, uint64_t position)
{
    size_t n = order->listing->n_entries;
    if (position >= n)
        return NULL;
    position = order->is_reversed ? n - 1 - position : position;
    return order->sorted ? order->sorted[position] : &order->listing->entries[position];
}

void give_name(const char *name, char *buffer, size_t size, size_t *length)
{
    size_t whole = strlen(name);
    if (buffer && size > 0)
        *(char *)mempcpy(buffer, name, MIN(whole, size - 1)) = '\0';
    if (length)
        *length = whole;
}
