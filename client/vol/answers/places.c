#include "client/vol/answers/places.h"

#include <endian.h>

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

static enum reach reach_now(void)
{
    return service_client() ? REACH_DAEMON : REACH_AT_HAND;
}

static fallback learn_if_unknown(const struct cached_file *file, const char *path, int status)
{
    if (status == STATUS_UNKNOWN)
        service_learn(tools_held_state(file->pin).path, &path, 1, true);
    return service_judge(status, NATIVE_FOR_OBJECT);
}

fallback details_at(const struct cached_file *file, const char *path, enum aspect aspect,
                    const struct details **details)
{
    if (aspect > ASPECT_HEADER)
        service_note_browsing();
    int rc = tools_recall_details(file->client, file->pin, path, aspect, reach_now(), details);
    if (rc || !(*details)->is_empty)
        return learn_if_unknown(file, path, rc);
    tools_release_details(*details);
    *details = NULL;
    return NATIVE_FOR_OBJECT;
}

fallback layout_at(const struct cached_file *file, const char *path, const struct layout **layout)
{
    return learn_if_unknown(
        file, path, tools_recall_layout(file->client, file->pin, path, reach_now(), layout));
}

const struct details *details_at_hand(const struct cached_file *file, const char *path,
                                      enum aspect aspect)
{
    const struct details *details;
    if (tools_recall_details(file->client, file->pin, path, aspect, REACH_AT_HAND, &details) ||
        !details->is_empty)
        return details;
    tools_release_details(details);
    return NULL;
}

fallback members_in_order(const struct details *details, H5_index_t index,
                          H5_iter_order_t direction, struct member_order *order)
{
    bool is_native = direction == H5_ITER_NATIVE;
    *order = (struct member_order){details,
                                   is_native                ? NULL
                                   : index == H5_INDEX_NAME ? details->by_name
                                                            : details->by_order,
                                   direction == H5_ITER_DEC};
    /* The native order by creation depends on how the members are stored. */
    bool is_known = index == H5_INDEX_NAME || details->n_members <= 1 || order->sorted;
    return is_known ? ANSWERED : NATIVE_FOR_CALL;
}

const struct details_member *member_at(const struct member_order *order, uint64_t position)
{
    size_t n = order->details->n_members;
    if (position >= n)
        return NULL;
    position = order->is_reversed ? n - 1 - position : position;
    return order->sorted ? order->sorted[position] : &order->details->members[position];
}

static int compare_name(const void *name, const void *member)
{
    return strcmp(name, (*(const struct details_member *const *)member)->name);
}

const struct details_member *member_named(const struct details *details, const char *name)
{
    const struct details_member *const *found =
        details->n_members ? bsearch(name, details->by_name, details->n_members,
                                     sizeof(const struct details_member *), compare_name)
                           : NULL;
    return found ? *found : NULL;
}

void give_name(const char *name, char *buffer, size_t size, size_t *length)
{
    size_t whole = strlen(name);
    if (buffer && size > 0)
        *(char *)mempcpy(buffer, name, MIN(whole, size - 1)) = '\0';
    if (length)
        *length = whole;
}

/* As the native connector makes them, since libhdf5's older calls turn tokens into addresses. */
H5O_token_t token_of(uint64_t address)
{
    H5O_token_t token = {{0}};
    address = htole64(address);
    memcpy(&token, &address, sizeof address);
    return token;
}

uint64_t address_of(const H5O_token_t *token)
{
    uint64_t address;
    memcpy(&address, token, sizeof address);
    return le64toh(address);
}
